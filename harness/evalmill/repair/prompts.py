"""The strategies that write a prompt. Results depend on these words."""

from dataclasses import replace

from evalmill.languages.quoting import quotable
from evalmill.loop.strategy import Plan, RepairRequest, RepairStrategy, plan_of
from evalmill.model.chat import checked_temperature
from evalmill.model.templates import check_template, fill_template
from evalmill.wording import clip

PLACEHOLDERS = ("task", "answer", "feedback", "kind")

_TEMPLATE = (
    "{task}\n\nYour previous answer:\n{answer}\n\nIt did not pass:\n{feedback}\n\n"
    "Write the whole answer again, corrected."
)
_LONGEST_FEEDBACK = 4000
_MOST_ISSUES = 20
_ORDER = {"critical": 0, "major": 1, "minor": 2}


def feedback(template: str = _TEMPLATE, *, temperature: float | None = None) -> RepairStrategy:
    """Ask again with the last answer and its verdict, and nothing older."""
    check_template(template, what="The repair template", names=PLACEHOLDERS)

    async def strategy(request: RepairRequest) -> str:
        return fill_template(template, placeholders(request))

    return at_temperature(strategy, temperature)


def resample(*, temperature: float | None = None) -> RepairStrategy:
    """Ask the task again, with a new seed and no feedback: the control that repair has to beat."""

    async def strategy(request: RepairRequest) -> str:
        return request.task

    return at_temperature(strategy, temperature)


def at_temperature(prompting: RepairStrategy, temperature: float | None) -> RepairStrategy:
    if checked_temperature(temperature) is None:
        return prompting

    async def strategy(request: RepairRequest) -> Plan:
        return replace(await plan_of(prompting, request), temperature=temperature)

    return strategy


def placeholders(request: RepairRequest) -> dict[str, str]:
    return {
        "task": request.task,
        "answer": quotable(request.attempt.output),
        "feedback": _feedback(request),
        "kind": request.attempt.verdict.kind,
    }


def _feedback(request: RepairRequest) -> str:
    verdict = request.attempt.verdict
    issues = sorted(verdict.issues, key=lambda issue: _ORDER[issue.severity])
    if request.last_chance:
        # If only minor issues failed it, they are what has to be mended.
        issues = [issue for issue in issues if issue.severity != "minor"] or issues
    lines = [f"- ({issue.severity}) {issue.text}" for issue in issues[:_MOST_ISSUES]]
    if verdict.reason and all(verdict.reason != issue.text for issue in verdict.issues):
        lines.insert(0, verdict.reason)
    if verdict.kind == "truncated":
        lines.insert(0, "The answer was cut off at the length limit. Keep it shorter.")
    return clip("\n".join(lines) or verdict.kind.replace("_", " "), _LONGEST_FEEDBACK)
