"""What was made of a benchmark's file, for its author to confirm."""

from collections import Counter
from dataclasses import dataclass

from evalmill.analysis.doubts import RULES
from evalmill.benchmarks import Benchmark
from evalmill.model.asking import prompt_for
from evalmill.settings import ModelSettings
from evalmill.testkinds import count_tests
from evalmill.wording import clip, counted

_LONGEST_PROMPT = 2000


@dataclass(frozen=True)
class Understood:
    """Its fields are keys of `check --json`."""

    benchmark: str
    shape: str
    origin: str
    environment: str
    rules: str
    notes: tuple[str, ...]
    problems: int
    kinds: dict[str, int]
    references: int
    visible_tests: int
    hidden_tests: int
    first_problem: str
    first_prompt: str

    @classmethod
    def of(cls, benchmark: Benchmark, rules: str) -> "Understood":
        problems = benchmark.problems
        visible, hidden = map(sum, zip(*map(count_tests, problems), strict=True))
        return cls(
            benchmark=benchmark.name,
            shape=benchmark.shape,
            origin=benchmark.origin,
            environment=benchmark.environment,
            rules=rules,
            notes=benchmark.notes,
            problems=len(problems),
            kinds=dict(Counter(problem.kind for problem in problems).most_common()),
            references=sum(bool(problem.reference) for problem in problems),
            visible_tests=visible,
            hidden_tests=hidden,
            first_problem=problems[0].task_id,
            first_prompt=prompt_for(ModelSettings(name="any"), problems[0]),
        )

    def text(self) -> str:
        kinds = ", ".join(f"{kind} {count:,}" for kind, count in self.kinds.items())
        suites = " (a suite counts as one)" if "suite" in self.kinds else ""
        rows = {
            "Benchmark": self.benchmark,
            "From": self.origin,
            "Read as": self.shape,
            "Problems": f"{self.problems:,} ({kinds})",
            "References": f"{self.references:,}",
            "Tests": f"{self.visible_tests:,} visible, {self.hidden_tests:,} hidden{suites}",
            "Environment": self.environment,
            "Graded by": RULES[self.rules],
        }
        prompt = clip(self.first_prompt, _LONGEST_PROMPT).strip("\n").splitlines()
        lines = [f"{title:13}{value}" for title, value in rows.items() if value]
        lines += ["", f"What a chat model is asked for {self.first_problem}:"]
        lines += [f"  | {line}" for line in prompt]
        return "\n".join([*lines, ""])

    def without_reference(self) -> str | None:
        if not (count := self.problems - self.references):
            return None
        return (
            f"No reference solution for {count:,} of {counted(self.problems, 'problem')}, so "
            "nothing shows that a right program passes there. Only the empty program is tried."
        )
