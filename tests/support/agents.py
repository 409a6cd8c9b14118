"""Small agents and validators whose behaviour a test dictates."""

from evalmill import Reply, Toolbox, Verdict
from evalmill.languages.python import find_function
from evalmill.plugins.toolbox import BuiltInTools
from evalmill.settings import GradingSettings


class Says:
    """Gives its replies in turn, and the last for ever. An exception is raised."""

    def __init__(self, *replies):
        self.replies, self.prompts, self.seeds = replies, [], []

    async def __call__(self, prompt, context):
        reply = self.replies[min(len(self.prompts), len(self.replies) - 1)]
        self.prompts.append(prompt)
        self.seeds.append(context.seed)
        if isinstance(reply, Exception):
            raise reply
        return reply


def paid(text, tokens=10, cost=0.01):
    return Reply(text, tokens, 0, "stop", cost)


async def is_good(output):
    """Passes "good". "kind:0.5" fails with that kind and score."""
    if output == "good":
        return Verdict(True)
    kind, _, score = output.partition(":")
    return Verdict(False, kind, f"<{output}> is not good", float(score or 0))


def nodes(result):
    return " ".join(step.node for step in result.path)


def toolbox_of(problem, grader, agent, continues=False, **models):
    def find(reply):
        return find_function(
            reply,
            prompt=problem.prompt,
            entry_point=problem.entry_point,
            continues=continues,
            settings=GradingSettings(),
        )

    return Toolbox(
        task_id=problem.task_id,
        prompt=problem.prompt,
        entry_point=problem.entry_point,
        agent=agent,
        model=models.__getitem__,
        find_code=find,
        check_base=lambda code: grader.check(problem.visible, code),
        check_cases=lambda *arguments: grader.check_cases(*arguments),
        run_script=lambda *arguments: grader.run_script(*arguments),
        run_inputs=lambda *arguments, **how: grader.run_inputs(problem, *arguments, **how),
        continues=continues,
        kind=problem.kind,
        plain_model=lambda label="": models[label] if label else agent,
        ask_once=lambda name, prompt, model="": lambda: Reply(models[model](prompt)),
        _built_in=BuiltInTools(lambda code: grader.check_hidden(problem, code)),
    )
