"""An aiohttp application on a loopback port, on a thread of its own."""

import asyncio
import threading

from aiohttp import web


class Listener:
    """A mistake in a handler is raised on leaving the `with` block."""

    def routes(self):
        raise NotImplementedError

    def __enter__(self):
        self._errors = []
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        asyncio.run_coroutine_threadsafe(self._listen(), self._loop).result()
        return self

    def __exit__(self, *_):
        asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
        if self._errors:
            raise self._errors[0]

    async def _listen(self):
        app = web.Application(client_max_size=64 << 20, middlewares=[self._keep_errors])
        app.add_routes(self.routes())
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.origin = f"http://127.0.0.1:{self._runner.addresses[0][1]}"

    @web.middleware
    async def _keep_errors(self, http, handler):
        try:
            return await handler(http)
        except (web.HTTPException, ConnectionError):
            raise
        except Exception as error:
            self._errors.append(error)
            raise
