"""Which sweep a user means, by its id, its name or the start of its id."""

from collections.abc import Mapping

from fastapi import HTTPException

from evalmill.errors import InputError
from evalmill.wording import did_you_mean, quote

_MOST_CANDIDATES = 10
_FEWEST_DIGITS = 4


def meant(named: str, names: Mapping[str, str], *, for_good: bool = False) -> str:
    """`names` has each sweep's name by its id, the oldest first.

    For what is `for_good`, the start of an id must reach well past the name. Otherwise
    `delete base` or `delete run-1`, given twice, would take `baseline` or `run-1f9a01c2` too.
    """
    if named in names:
        return named
    by_name = [its_id for its_id, name in names.items() if name == named]
    found = by_name or [its_id for its_id in names if its_id.startswith(named)]
    if not found:
        hint = did_you_mean(named, {*names, *names.values()}) or " `evalmill list` shows them."
        raise HTTPException(404, f"There is no sweep {quote(named)}.{hint}")
    if len(found) > 1:
        shown = ", ".join(found[::-1][:_MOST_CANDIDATES])
        more = ", and older ones" if len(found) > _MOST_CANDIDATES else ""
        raise InputError(
            f"{quote(named)} fits {len(found):,} sweeps. Give one's id. The newest first: "
            f"{shown}{more}."
        )
    if for_good and not by_name and len(named) <= found[0].rfind("-") + _FEWEST_DIGITS:
        raise InputError(
            f"No sweep is named {quote(named)}, and this cannot be undone. If you mean "
            f"{found[0]}, give that id or its whole name."
        )
    return found[0]
