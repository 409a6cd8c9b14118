"""A model's config.json in llama.cpp's terms. What cannot be carried over exactly is refused."""

import math
from dataclasses import dataclass
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray

from evalmill_cli.serve.checkpoint import Unsupported

_FAMILIES = {
    "LlamaForCausalLM": gguf.MODEL_ARCH.LLAMA,
    "Qwen2ForCausalLM": gguf.MODEL_ARCH.QWEN2,
    "Qwen3ForCausalLM": gguf.MODEL_ARCH.QWEN3,
}


@dataclass(frozen=True)
class Architecture:
    """A model's shape. `rope_factors` divide its rotary frequencies, to stretch the context."""

    family: gguf.MODEL_ARCH
    layers: int
    width: int
    feed_forward: int
    heads: int
    kv_heads: int
    head_size: int
    vocabulary: int
    context: int
    epsilon: float
    rope_base: float
    rope_factors: tuple[float, ...] | None

    def write(self, writer: gguf.GGUFWriter) -> None:
        writer.add_block_count(self.layers)
        writer.add_embedding_length(self.width)
        writer.add_feed_forward_length(self.feed_forward)
        writer.add_head_count(self.heads)
        writer.add_head_count_kv(self.kv_heads)
        writer.add_key_length(self.head_size)
        writer.add_value_length(self.head_size)
        writer.add_vocab_size(self.vocabulary)
        writer.add_context_length(self.context)
        writer.add_layer_norm_rms_eps(self.epsilon)
        writer.add_rope_dimension_count(self.head_size)
        writer.add_rope_freq_base(self.rope_base)

    def arrange(self, name: str, values: NDArray[np.float32]) -> NDArray[np.float32]:
        """Hugging Face rotates a head's two halves together. llama.cpp does so for Qwen too, but
        for Llama it rotates neighbours, so each head's query and key rows are interleaved."""
        if self.family != gguf.MODEL_ARCH.LLAMA or name.split(".")[-2] not in ("q_proj", "k_proj"):
            return values
        halves = values.reshape(-1, 2, self.head_size // 2, *values.shape[1:])
        return halves.swapaxes(1, 2).reshape(values.shape)


def read_architecture(config: dict[str, Any]) -> Architecture:
    name = str((config.get("architectures") or ["unnamed"])[0])
    if name not in _FAMILIES:
        raise Unsupported(f"the {name} architecture, only Llama, Qwen2 and Qwen3")
    for feature in ("quantization_config", "use_sliding_window"):
        if config.get(feature):
            raise Unsupported(f"a model with {feature}")
    if config.get("hidden_act", "silu") != "silu":
        raise Unsupported(f"the {config['hidden_act']} activation")

    # Transformers 5 moved the base and the scaling into one table.
    rope = config.get("rope_scaling") or config.get("rope_parameters") or {}
    heads = config["num_attention_heads"]
    head_size = config.get("head_dim") or config["hidden_size"] // heads
    rope_base = float(rope.get("rope_theta") or config.get("rope_theta") or 10_000)
    return Architecture(
        family=_FAMILIES[name],
        layers=int(config["num_hidden_layers"]),
        width=int(config["hidden_size"]),
        feed_forward=int(config["intermediate_size"]),
        heads=heads,
        kv_heads=config.get("num_key_value_heads") or heads,
        head_size=head_size,
        vocabulary=int(config["vocab_size"]),
        context=int(config["max_position_embeddings"]),
        epsilon=float(config["rms_norm_eps"]),
        rope_base=rope_base,
        rope_factors=_rope_factors(_FAMILIES[name], rope, rope_base, head_size),
    )


def _rope_factors(
    family: gguf.MODEL_ARCH, rope: dict[str, Any], base: float, head_size: int
) -> tuple[float, ...] | None:
    kind = rope.get("rope_type") or rope.get("type") or "default"
    if kind == "default":
        return None
    if kind != "llama3" or family != gguf.MODEL_ARCH.LLAMA:
        raise Unsupported(f"{kind} rope scaling")
    # Slow rotations are stretched by the whole factor, fast ones not at all, the rest in between.
    wavelengths = 2 * math.pi * base ** (np.arange(0, head_size, 2) / head_size)
    turns = rope["original_max_position_embeddings"] / wavelengths
    bounds = rope["low_freq_factor"], rope["high_freq_factor"]
    return tuple(1 / np.interp(turns, bounds, (1 / rope["factor"], 1)))
