"""The built-in validators as a sweep names them. pyproject.toml registers each."""

from evalmill.context import Validator
from evalmill.scope import Scope
from evalmill.toolbox import Toolbox
from evalmill.validators.combinators import Check, Cost
from evalmill.verdict import Verdict


def base_tests(toolbox: Toolbox) -> Validator:
    async def work(output: str, scope: Scope) -> Verdict:
        return await toolbox.check_base(await toolbox.code_in(output))

    return Check(work, Cost.SANDBOX)
