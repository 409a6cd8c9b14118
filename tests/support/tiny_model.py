"""A Llama with random weights, in Hugging Face's layout. It loads at once and says nothing."""

import json

import numpy as np

WIDTH = 64
HEAD = 32


def write_tiny_model(folder):
    """Returns its weights."""
    folder.mkdir()
    # Byte-level BPE spells the unprintable bytes with the characters from U+0100 on.
    codes = [*range(33, 127), *range(161, 173), *range(174, 324)]
    tokens = [*map(chr, codes), "ab", "<|endoftext|>"]
    config = {
        "architectures": ["LlamaForCausalLM"],
        "hidden_size": WIDTH,
        "intermediate_size": WIDTH,
        "num_attention_heads": WIDTH // HEAD,
        "num_hidden_layers": 1,
        "vocab_size": len(tokens),
        "max_position_embeddings": 8192,
        "rms_norm_eps": 1e-5,
        "eos_token_id": len(tokens) - 1,
    }
    tokenizer = {
        "pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": False},
        "added_tokens": [{"id": len(tokens) - 1, "content": tokens[-1], "special": True}],
        "model": {"vocab": {text: n for n, text in enumerate(tokens)}, "merges": ["a b"]},
    }
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))

    layer = "model.layers.0"
    shapes = {"model.embed_tokens": (len(tokens), WIDTH), "model.norm": (WIDTH,)}
    shapes |= {f"{layer}.{name}_layernorm": (WIDTH,) for name in ("input", "post_attention")}
    shapes |= {f"{layer}.self_attn.{name}_proj": (WIDTH, WIDTH) for name in "qkvo"}
    shapes |= {f"{layer}.mlp.{name}_proj": (WIDTH, WIDTH) for name in ("gate", "up", "down")}
    random = np.random.default_rng(0)
    weights = {
        f"{name}.weight": random.normal(0, 0.1, shape).astype("<f4")
        for name, shape in shapes.items()
    }
    _write_safetensors(folder / "model.safetensors", weights)
    return weights


def _write_safetensors(path, weights):
    header, data = {}, b""
    for name, values in weights.items():
        span = [len(data), len(data) + values.nbytes]
        header[name] = {"dtype": "F32", "shape": values.shape, "data_offsets": span}
        data += values.tobytes()
    text = json.dumps(header).encode()
    path.write_bytes(len(text).to_bytes(8, "little") + text + data)
