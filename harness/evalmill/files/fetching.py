"""One HTTP request from blocking code, by the same library as the requests to models."""

from collections.abc import Mapping
from typing import BinaryIO
from urllib.request import getproxies, proxy_bypass

import aiohttp
from yarl import URL

from evalmill.concurrency import run_blocking


def fetch(
    address: str,
    *,
    silence: float,
    body: object = None,
    headers: Mapping[str, str] | None = None,
    upload: BinaryIO | None = None,
    into: BinaryIO | None = None,
    public: bool = False,
) -> tuple[int, bytes]:
    """The status and content, unless a 200's goes `into` a file. A JSON `body` makes it a POST.

    A file to `upload` makes it a PUT. Only a `public` address may redirect, or go through a proxy
    without TLS. Raises `ConnectionError` if no whole answer comes.
    """
    url = URL(address, encoded=True)
    proxy = getproxies().get(url.scheme) or getproxies().get("all")
    if not (public or url.scheme == "https") or proxy_bypass(f"{url.host}:{url.port}"):
        proxy = None

    async def exchange() -> tuple[int, bytes]:
        async with aiohttp.request(
            "PUT" if upload else "GET" if body is None else "POST",
            url,
            json=body,
            data=upload,
            headers=headers,
            allow_redirects=public,
            proxy=proxy and (proxy if "://" in proxy else f"http://{proxy}"),
            timeout=aiohttp.ClientTimeout(connect=10, sock_read=silence),
        ) as response:
            if into is None or response.status != 200:
                return response.status, await response.read()
            async for chunk in response.content.iter_any():
                into.write(chunk)
            return 200, b""

    try:
        return run_blocking(exchange())
    except aiohttp.ClientResponseError as error:
        # Its text would show a proxy's password.
        raise ConnectionError(f"what came back is not HTTP, or is a {error.status}") from None
    except (aiohttp.ClientError, TimeoutError) as error:
        raise ConnectionError(str(error) or "it timed out") from None
