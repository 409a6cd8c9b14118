"""A link to one of the scheduler's pages, which is safe to pass on."""

from urllib.parse import quote

from pydantic import BaseModel

from evalmill.errors import InputError
from evalmill_cli.terminal import say
from evalmill_scheduler.client import Client


class _Entry(BaseModel):
    token: str | None
    shareable: bool


def link_to(sweep: str | None, url: str | None) -> str:
    client = Client(url)
    page = "" if sweep is None else f"sweeps/{quote(client.status(sweep).id, safe='')}"
    entry = client._call(_Entry, "pages/token")
    if entry.token is None:
        say("This scheduler has no token, so the link opens only on its own machine.")
        return f"{client.url}/{page}"
    if not entry.shareable:
        raise InputError(
            "This scheduler has no read-only token. Start it with EVALMILL_READ_TOKEN set, for "
            f"instance to the output of `openssl rand -hex 16`. Or open {client.url}/{page} "
            "yourself, and enter your token there."
        )
    say("Whoever has this link can read the results of every sweep there, and change nothing.")
    # A browser sends the fragment nowhere, so it is in no log and no Referer.
    return f"{client.url}/{page}#token={quote(entry.token, safe='')}"
