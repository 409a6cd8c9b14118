"""A model's tokenizer.json in llama.cpp's terms.

llama.cpp does not read the rules that split text into words: it knows a few by name. With the
wrong name a model still talks, only worse, so rules that are not recognised are refused.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gguf

from evalmill_cli.serve.checkpoint import Unsupported, read_json

_WORDS = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|DIGITS"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
_SPLITTERS = {
    ("gpt-2 words",): "gpt-2",
    ("each digit", "gpt-2 words"): "smollm",
    (_WORDS.replace("DIGITS", r"\p{N}{1,3}"), "bytes"): "llama-bpe",
    (_WORDS.replace("DIGITS", r"\p{N}"), "bytes"): "qwen2",
}


@dataclass(frozen=True)
class Vocabulary:
    splitter: str
    tokens: list[str]
    kinds: list[gguf.TokenType]
    special: gguf.SpecialVocab

    def write(self, writer: gguf.GGUFWriter) -> None:
        writer.add_tokenizer_model("gpt2")
        writer.add_tokenizer_pre(self.splitter)
        writer.add_token_list(self.tokens)
        writer.add_token_types(self.kinds)
        self.special.add_to_gguf(writer, quiet=True)


def read_vocabulary(folder: Path, size: int) -> Vocabulary:
    tokenizer = read_json(folder, "tokenizer.json")
    splitter = _splitter(tokenizer)

    # A model may have more embeddings than its tokenizer has tokens.
    tokens = [f"[PAD{number}]" for number in range(size)]
    kinds = [gguf.TokenType.UNUSED] * size
    for text, number in tokenizer["model"]["vocab"].items():
        tokens[number], kinds[number] = text, gguf.TokenType.NORMAL
    for added in tokenizer.get("added_tokens", []):
        kind = gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED
        tokens[added["id"]], kinds[added["id"]] = added["content"], kind

    special = gguf.SpecialVocab(folder, load_merges=True, n_vocab=size)
    special.add_special_token.setdefault("bos", False)
    # A model may name several end tokens, and GGUF has room for three.
    ends = read_json(folder, "generation_config.json", optional=True).get("eos_token_id")
    ids = special.special_token_ids
    for end in ends if isinstance(ends, list) else [ends]:
        free = [role for role in ("eos", "eot", "eom") if role not in ids]
        if free and isinstance(end, int) and end != ids.get("eos"):
            ids[free[0]] = end
    return Vocabulary(splitter, tokens, kinds, special)


def _splitter(tokenizer: dict[str, Any]) -> str:
    rules = tokenizer.get("pre_tokenizer") or {}
    name = _SPLITTERS.get(tuple(map(_describe, rules.get("pretokenizers", [rules]))))
    normalizer = tokenizer.get("normalizer") or {}
    if (
        name is None
        or tokenizer["model"].get("type", "BPE") != "BPE"
        or any(step["type"] != "NFC" for step in normalizer.get("normalizers", []))
        or normalizer.get("type", "NFC") not in ("NFC", "Sequence")
    ):
        raise Unsupported("this tokenizer, only those of SmolLM, Llama 3, Qwen and GPT-2")
    return name


def _describe(rule: dict[str, Any]) -> str:
    match rule:
        case {"type": "ByteLevel", "add_prefix_space": False}:
            return "gpt-2 words" if rule.get("use_regex", True) else "bytes"
        case {"type": "Digits", "individual_digits": True}:
            return "each digit"
        case {"type": "Split", "behavior": "Isolated", "pattern": {"Regex": str(pattern)}}:
            return pattern
    return "unknown"
