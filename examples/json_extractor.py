"""Turn free text into JSON that fits a schema, and count how often the harness was needed.

evalmill serve HuggingFaceTB/SmolLM2-360M-Instruct &
python examples/json_extractor.py
"""

import argparse
import asyncio
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from evalmill import Harness, ModelAgent, Result, repair
from evalmill.validators import json_schema


class Order(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    item: str = Field(min_length=1)
    quantity: int = Field(ge=1)
    delivery: Literal["standard", "express", "pickup"]


PROMPT = """\
Write this order as one JSON object with the keys "item" (text), "quantity" (a whole number) \
and "delivery" ("standard", "express" or "pickup").

Order: {message}"""

MESSAGES = [
    "Please send 3 notebooks, standard shipping is fine.",
    "I need two umbrellas by tomorrow, express please!",
    "One desk lamp. I'll come and collect it myself.",
    "Could you post me a dozen candles? No hurry.",
    "5 phone cases, as fast as you can.",
    "We'd like 40 paper cups and will pick them up on Friday.",
    "A single teapot, regular mail.",
    "Rush order: eight printer cartridges.",
    "Put aside four blue mugs, I'll stop by the shop.",
    "Ship 100 envelopes the usual way.",
    "Overnight me a keyboard.",
    "Six tennis balls for pickup, thanks.",
    "hi can i get 2 yoga mats, normal delivery",
    "URGENT - 15 safety helmets, express courier",
    "I'd like to collect seven bags of compost at your store.",
    "Nine picture frames please, the cheapest shipping.",
    "Send a bicycle pump with express delivery.",
    "Reserve 20 folding chairs; our van will fetch them.",
    "Ten light bulbs by standard post.",
    "Half a dozen towels, next-day if possible.",
    "My son will pick up the 3 footballs.",
    "Order: garden hose x2. Shipping: standard.",
    "Need eleven batteries quickly, happy to pay extra.",
    "Just one backpack, click and collect.",
]

is_order = json_schema(Order)


async def extract_all(harness: Harness, messages: list[str]) -> list[Result]:
    at_once = asyncio.Semaphore(8)

    async def extract(seed: int, message: str) -> Result:
        async with at_once:
            return await harness.run(PROMPT.format(message=message), seed=seed)

    return await asyncio.gather(*(extract(*numbered) for numbered in enumerate(messages)))


def main() -> None:
    parser = argparse.ArgumentParser(description="Extract orders as JSON.")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-360M-Instruct")
    parser.add_argument("--url", default="http://localhost:8000/v1")
    parser.add_argument("--repair", choices=["feedback", "resample"], default="feedback")
    options = parser.parse_args()

    model = ModelAgent(options.model, options.url, temperature=0.7, max_tokens=96)
    strategy = repair.feedback() if options.repair == "feedback" else repair.resample()
    harness = Harness(model, is_order, max_attempts=3, repair=strategy)
    results = asyncio.run(extract_all(harness, MESSAGES))

    for message, result in zip(MESSAGES, results, strict=True):
        if result.degraded:
            found = f"no valid answer: {result.attempts[result.chosen - 1].verdict.reason!r}"
        else:
            found = repr(is_order.parse(result.output))
        print(f"{message}\n    {found} (attempts: {len(result.attempts)})")
    # A run's first attempt is what the model gives with no harness.
    alone = sum(result.attempts[0].verdict.passed for result in results)
    harnessed = sum(not result.degraded for result in results)
    print(f"\nValid without the harness: {alone} of {len(results)}")
    print(f"Valid with the harness: {harnessed} of {len(results)}")
    print(f"Model calls: {sum(len(result.attempts) for result in results)}")


if __name__ == "__main__":
    main()
