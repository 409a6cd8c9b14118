"""Compare `evalmill serve` on the CPU with Transformers, on the same weights and prompts.

    pip install torch transformers
    python perf/conversion_fidelity.py [MODEL ...]

Besides the real models, it makes a tiny random one of each supported architecture. Exits 1 if a
prompt is split into other tokens, or the next token's probabilities are further off than rounding.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import tomllib
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch
import transformers
from tokenizers import Regex, Tokenizer, pre_tokenizers
from transformers.convert_slow_tokenizer import TikTokenConverter

ROOT = Path(__file__).resolve().parents[1]
SMALL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
STARTER = tomllib.loads((ROOT / "harness/evalmill/benchmarks/starter.toml").read_text())
PROMPTS = [problem["prompt"] for problem in STARTER["problem"]]
LIKELIEST = 5
# In nats: a few times what rounding the weights costs.
TOLERANCE = {"--no-quantize": 0.01, "--quantize": 0.3}

LLAMA3_ROPE = {
    "rope_type": "llama3",
    "rope_theta": 500_000.0,
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 64,
}
RANDOM_MODELS = {
    "Llama": ("llama", {}),
    "Llama 3, stretched context": ("llama", {"rope_parameters": LLAMA3_ROPE}),
    "Qwen2": ("qwen2", {"tie_word_embeddings": True}),
    "Qwen3": ("qwen3", {"head_dim": 64}),
}


def make_random(folder: Path, kind: str, options: dict) -> None:
    # One small vocabulary, under each family's own rules for splitting text.
    family = transformers.GPT2Tokenizer if kind == "llama" else transformers.Qwen2Tokenizer
    tokenizer = family.from_pretrained(SMALL_MODEL)
    if options.get("rope_parameters") is LLAMA3_ROPE:
        words = pre_tokenizers.Split(Regex(TikTokenConverter().pattern), "isolated")
        as_bytes = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
        tokenizer.backend_tokenizer.pre_tokenizer = pre_tokenizers.Sequence([words, as_bytes])
        tokenizer.backend_tokenizer.model.ignore_merges = True
    config = transformers.AutoConfig.for_model(
        kind,
        vocab_size=len(tokenizer),
        hidden_size=128,
        intermediate_size=256,
        num_hidden_layers=2,
        num_attention_heads=4,
        num_key_value_heads=2,
        max_position_embeddings=1024,
        **options,
    )
    torch.manual_seed(0)
    model = transformers.AutoModelForCausalLM.from_config(config)
    # Large enough that attention depends on position, and that no bias or norm is neutral.
    for name, weight in model.named_parameters():
        torch.nn.init.normal_(weight, mean=float("norm" in name), std=0.12)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)


@contextmanager
def serve(evalmill: str, model: str, precision: str, cache: str) -> Iterator[str]:
    command = [
        evalmill,
        "serve",
        model,
        precision,
        "--engine",
        "cpu",
        "--port",
        "0",
        "--slots",
        "1",
    ]
    env = os.environ | {"EVALMILL_CACHE": cache}
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=env) as process:
        try:
            said = []
            for line in process.stderr:
                if line.startswith("Serving"):
                    yield line.rpartition(" at ")[2].partition("/v1")[0]
                    return
                said.append(line)
            sys.exit("".join(said))
        finally:
            process.terminate()


def post(url: str, **body: object) -> dict:
    with urllib.request.urlopen(url, json.dumps(body).encode(), timeout=600) as response:
        return json.load(response)


def compare(root: str, model: str, prompts: int) -> tuple[int, float]:
    """The prompts that are split alike, and the mean error of the likeliest next tokens."""
    # The file itself: AutoTokenizer swaps its rules for those of the class that the model names.
    tokenizer = Tokenizer.from_file(transformers.utils.cached_file(model, "tokenizer.json"))
    reference = transformers.AutoModelForCausalLM.from_pretrained(model, dtype=torch.float32)
    alike = sum(
        post(f"{root}/tokenize", content=prompt, add_special=True)["tokens"]
        == tokenizer.encode(prompt).ids
        for prompt in PROMPTS
    )
    errors = []
    for prompt in PROMPTS[:prompts]:
        ids = tokenizer.encode(prompt).ids
        with torch.no_grad():
            expected = reference(torch.tensor([ids])).logits[0, -1].log_softmax(-1)
        reply = post(
            f"{root}/completion", prompt=ids, n_predict=1, n_probs=LIKELIEST, temperature=0
        )
        for token in reply["completion_probabilities"][0]["top_logprobs"]:
            errors.append(abs(token["logprob"] - float(expected[token["id"]])))
    return alike, sum(errors) / len(errors)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("models", nargs="*", default=[SMALL_MODEL])
    parser.add_argument("--evalmill", default="evalmill", help="the program, if it is elsewhere")
    parser.add_argument("--prompts", type=int, default=3, help="how many to run the model on")
    options = parser.parse_args()
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    print("| Model | Weights | Prompts split alike | Mean error, nats |\n|---|---|---|---|")
    failed = False
    with tempfile.TemporaryDirectory() as scratch:
        cases = [(model, model, "--quantize") for model in options.models]
        for number, (label, recipe) in enumerate(RANDOM_MODELS.items()):
            make_random(folder := Path(scratch, str(number)), *recipe)
            cases.append((f"random {label}", str(folder), "--no-quantize"))
        for label, model, precision in cases:
            with serve(options.evalmill, model, precision, scratch) as root:
                alike, error = compare(root, model, options.prompts)
            bits = "8-bit" if precision == "--quantize" else "16-bit"
            print(f"| {label} | {bits} | {alike} of {len(PROMPTS)} | {error:.3f} |", flush=True)
            failed |= alike < len(PROMPTS) or error > TOLERANCE[precision]
    sys.exit(failed)


if __name__ == "__main__":
    main()
