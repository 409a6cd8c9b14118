"""Self-debugging: feedback that shows what the program did on the base test that it failed."""

from dataclasses import replace

from evalmill.errors import InputError
from evalmill.execution import Execution
from evalmill.loop.strategy import Plan, RepairRequest, RepairStrategy, plan_of
from evalmill.plugins.toolbox import Toolbox
from evalmill.settings import Part
from evalmill.wording import clip, plain

# With the longest reason, they still fit in what `feedback` quotes.
_LONGEST_OUTPUT, _LONGEST_VARIABLES = 600, 1700


def trace(toolbox: Toolbox, repair: Part = "feedback") -> RepairStrategy:
    if toolbox.language != "python":
        raise InputError(
            f"The repair strategy trace is only for Python, not {toolbox.language}. "
            'Use "feedback" or "reflection".'
        )
    prompting = toolbox.strategy(repair)

    async def strategy(request: RepairRequest) -> Plan:
        attempt, verdict = request.attempt, request.attempt.verdict
        run = await toolbox.trace_base(await toolbox.code_in(attempt.output), verdict)
        if run is not None:
            verdict = replace(verdict, reason=verdict.reason + _told(run))
            traced = replace(attempt, verdict=verdict)
            attempts = tuple(traced if each is attempt else each for each in request.attempts)
            request = replace(request, attempt=traced, attempts=attempts)
        return await plan_of(prompting, request)

    return strategy


def _told(run: Execution) -> str:
    parts = {
        "On that test it printed:": clip(plain(run.output.rstrip()), _LONGEST_OUTPUT),
        "The last values of its variables:": clip(run.variables, _LONGEST_VARIABLES),
    }
    return "".join(f"\n{title}\n{text}" for title, text in parts.items() if text)
