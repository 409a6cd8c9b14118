"""Whether a worker's own process is short of CPU. Its Python code can use only one core."""

import time

_BUSY_SHARE = 0.85
_SPAN_SECONDS = 2.0


class Load:
    """Judged over spans of a few seconds."""

    def __init__(self) -> None:
        self._since, self._used, self._busy = time.monotonic(), time.process_time(), False

    def is_high(self) -> bool:
        now, used = time.monotonic(), time.process_time()
        if now - self._since >= _SPAN_SECONDS:
            self._busy = used - self._used >= _BUSY_SHARE * (now - self._since)
            self._since, self._used = now, used
        return self._busy
