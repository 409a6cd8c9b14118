"""The host's end of the stream to a supervisor."""

import asyncio
import struct
from collections import deque

from evalmill_sandbox.boxes.host import as_denial
from evalmill_sandbox.errors import Denied, SandboxLost
from evalmill_sandbox.runner.wire import HEADER

# Docker puts this ahead of each piece of a container's output: the stream and a length.
_FRAME = struct.Struct(">BxxxI")
_STDERR = 2
_MAX_MESSAGE_BYTES = 1 << 20
_MAX_UNREAD_BYTES = 4 << 20


class Channel(asyncio.Protocol):
    """A supervisor that is busy speaks every second, so one that is silent for long is lost."""

    silence_seconds = 60.0

    def __init__(self, *, multiplexed: bool) -> None:
        self.closed = False
        self.stderr = b""
        self._frames = bytearray() if multiplexed else None
        self._buffer = bytearray()
        self._messages: deque[tuple[bytes, bytes]] = deque()
        self._unread = 0
        self._denial: Denied | None = None
        self._arrival: asyncio.Future[None] | None = None

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        assert isinstance(transport, asyncio.Transport)
        self._transport = transport

    def connection_lost(self, exc: Exception | None) -> None:
        self.closed = True
        # asyncio also hangs up when it is this process that had no memory for the data.
        self._denial = as_denial(exc) if exc else None
        self._wake()

    def data_received(self, data: bytes) -> None:
        self._buffer += data if self._frames is None else self._unframe(self._frames, data)
        while len(self._buffer) >= HEADER.size:
            kind, length = HEADER.unpack_from(self._buffer)
            end = HEADER.size + length
            if length > _MAX_MESSAGE_BYTES:
                self.close()
            if len(self._buffer) < end:
                break
            self._messages.append((kind, bytes(self._buffer[HEADER.size : end])))
            self._unread += length
            del self._buffer[:end]
            self._wake()
        if self._unread > _MAX_UNREAD_BYTES:
            self._transport.pause_reading()

    def send(self, data: bytes) -> None:
        if not self.closed:
            self._transport.write(data)

    async def receive(self, patience: int = 1) -> tuple[bytes, bytes]:
        loop = asyncio.get_running_loop()
        # In two halves: if it was this process that was frozen, the second finds the message.
        for _ in range(2 * patience):
            if self._messages or self.closed:
                break
            self._transport.resume_reading()
            self._arrival = loop.create_future()
            timer = loop.call_later(self.silence_seconds / 2, self._wake)
            try:
                await self._arrival
            finally:
                timer.cancel()
        if not self._messages and self._denial:
            raise self._denial
        if not self._messages:
            raise SandboxLost("The sandbox died." if self.closed else "The sandbox went silent.")
        message = self._messages.popleft()
        self._unread -= len(message[1])
        return message

    def close(self) -> None:
        if not self.closed:
            self.closed = True
            self._transport.abort()

    def _wake(self) -> None:
        if self._arrival is not None and not self._arrival.done():
            self._arrival.set_result(None)

    def _unframe(self, frames: bytearray, data: bytes) -> bytearray:
        frames += data
        output = bytearray()
        while len(frames) >= _FRAME.size:
            stream, length = _FRAME.unpack_from(frames)
            end = _FRAME.size + length
            if len(frames) < end:
                break
            if stream == _STDERR:
                self.stderr = (self.stderr + frames[_FRAME.size : end])[-2000:]
            else:
                output += frames[_FRAME.size : end]
            del frames[:end]
        return output
