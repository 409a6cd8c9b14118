"""An article written in stages. It pauses at its cost limit, resumes, and waits for a person.

python examples/writer_and_judge.py --model NAME --dollars 0.001   # pauses
python examples/writer_and_judge.py --model NAME --dollars 1       # resumes, then waits
evalmill review article.jsonl
python examples/writer_and_judge.py --model NAME --dollars 1       # prints the article
"""

import argparse
import sys
from dataclasses import dataclass, field

from evalmill import Agent, Budget, BudgetReached, Harness, ModelAgent, ReviewNeeded
from evalmill.pipeline import Accumulate, Pipeline, Stage, StageFailed
from evalmill.validators import json_schema, judge


@dataclass
class Article:
    topic: str
    headings: list[str] = field(default_factory=list)
    paragraphs: Accumulate[str] = field(default_factory=list)
    text: str = ""


def build(writer: Agent, critic: Agent, dollars: float) -> Pipeline[Article]:
    headings = json_schema(
        {"type": "array", "items": {"type": "string"}, "minItems": 2, "maxItems": 4}
    )
    return Pipeline(
        Article,
        Stage(
            "outline",
            Harness(writer, headings),
            prompt="List three headings for an article on {topic}, as a JSON array of strings.",
            parse=headings.parse,
            writes="headings",
        ),
        Stage(
            "draft",
            Harness(writer, judge(critic, "It keeps to its heading, and gives a concrete fact.")),
            each="headings",
            limit=2,
            prompt="Write one paragraph on {topic}, under the heading: {item}",
            writes="paragraphs",
        ),
        Stage(
            "edit",
            Harness(writer, judge(critic, "It reads as one piece."), review="always"),
            prompt="Join these paragraphs into one article.\n\n{paragraphs}",
            writes="text",
        ),
        budget=Budget(dollars=dollars),
    )


def main() -> int:
    parser = argparse.ArgumentParser(description="Write an article under a cost limit.")
    parser.add_argument("--model", required=True)
    parser.add_argument("--judge", help="the judge's model (default: the writer's)")
    parser.add_argument("--url", default="http://localhost:8000/v1")
    parser.add_argument("--topic", default="why bread rises")
    parser.add_argument("--dollars", type=float, default=1.0)
    parser.add_argument("--checkpoint", default="article.jsonl")
    options = parser.parse_args()

    prices = (3.0, 15.0)  # Dollars for a million prompt and completion tokens: use your own.
    writer = ModelAgent(options.model, options.url, temperature=0.7, prices=prices)
    critic = ModelAgent(options.judge or options.model, options.url, prices=prices)
    pipeline = build(writer, critic, options.dollars)
    try:
        result = pipeline.run_sync(Article(options.topic), checkpoint=options.checkpoint)
    except (BudgetReached, ReviewNeeded) as pause:
        print(pause)
        return 3
    except StageFailed as failure:
        print(failure, file=sys.stderr)
        return 1

    print(result.state.text, end="\n\n")
    for name, stage in result.stages.items():
        usage = stage.usage
        print(f"{name:8} {stage.seconds:6.1f} s {usage.tokens:6} tokens  ${usage.cost:.4f}")
    for decision in result.stages["edit"].runs[0].decisions:
        print(f"{decision.by}: {decision.action}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
