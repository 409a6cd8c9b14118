import json

import numpy as np
import pytest

from evalmill.errors import InputError
from tests.support.real_model import need_cpu_engine
from tests.support.tiny_model import HEAD, WIDTH, write_tiny_model


@pytest.fixture
def folder(tmp_path, monkeypatch):
    need_cpu_engine()
    monkeypatch.setenv("EVALMILL_CACHE", str(tmp_path / "cache"))
    return tmp_path / "tiny"


def convert(folder, *, quantize=True, notify=lambda _: None):
    from evalmill_cli.serve.conversion import find_model, gguf_file

    return gguf_file(find_model(str(folder)), quantize=quantize, notify=notify)


def tensor(path, name):
    import gguf

    [found] = [each for each in gguf.GGUFReader(path).tensors if each.name == name]
    return found.tensor_type.name, gguf.dequantize(found.data, found.tensor_type)


def edit(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.mark.parametrize(
    ("quantize", "kind", "error"), [(True, "Q8_0", 2e-3), (False, "F16", 2e-4)]
)
def test_weights_keep_their_values(folder, quantize, kind, error):
    weights = write_tiny_model(folder)
    stored_as, values = tensor(convert(folder, quantize=quantize), "blk.0.ffn_up.weight")
    assert stored_as == kind
    assert np.abs(values - weights["model.layers.0.mlp.up_proj.weight"]).max() < error


@pytest.mark.parametrize(
    ("architecture", "rows"),
    [("LlamaForCausalLM", [0, HEAD // 2, 1, HEAD // 2 + 1]), ("Qwen2ForCausalLM", [0, 1, 2, 3])],
)
def test_only_llamas_query_rows_are_interleaved(folder, architecture, rows):
    query = write_tiny_model(folder)["model.layers.0.self_attn.q_proj.weight"]
    edit(folder / "config.json", architectures=[architecture])
    _, values = tensor(convert(folder, quantize=False), "blk.0.attn_q.weight")
    assert np.allclose(values[:4], query[rows], atol=1e-3)


def test_a_model_is_converted_again_only_when_it_changes(folder):
    write_tiny_model(folder)
    notes = []
    first, again = convert(folder, notify=notes.append), convert(folder, notify=notes.append)
    assert (first, len(notes)) == (again, 1)
    edit(folder / "config.json", rope_theta=1e6)
    assert len({first, convert(folder), convert(folder, quantize=False)}) == 3


def test_an_interrupted_conversion_leaves_no_file(folder, monkeypatch):
    write_tiny_model(folder)

    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("gguf.quantize", interrupt)
    with pytest.raises(KeyboardInterrupt):
        convert(folder)
    assert {path.suffix for path in (folder.parent / "cache/models").iterdir()} <= {".lock"}


@pytest.mark.parametrize(
    ("file", "change", "message"),
    [
        ("config.json", {"architectures": ["GPT2LMHeadModel"]}, "GPT2LMHeadModel architecture"),
        ("config.json", {"quantization_config": {"bits": 4}}, "quantization_config"),
        ("config.json", {"rope_scaling": {"type": "yarn"}}, "yarn rope scaling"),
        ("config.json", {"hidden_act": "gelu"}, "gelu activation"),
        ("config.json", {"vocab_size": 3}, "incomplete or damaged"),
        ("config.json", {"num_attention_heads": 0}, "incomplete or damaged"),
        ("config.json", {"hidden_size": str(WIDTH)}, "incomplete or damaged"),
        ("config.json", {"num_hidden_layers": None}, "incomplete or damaged"),
        ("tokenizer.json", {"pre_tokenizer": {"type": "Metaspace"}}, "this tokenizer"),
        ("tokenizer.json", {"normalizer": {"type": "Lowercase"}}, "this tokenizer"),
    ],
)
def test_what_would_not_carry_over_exactly_is_refused(folder, file, change, message):
    write_tiny_model(folder)
    edit(folder / file, **change)
    with pytest.raises(InputError, match=message):
        convert(folder)


@pytest.mark.parametrize("keep", [0, 20, -100])
def test_half_downloaded_weights_are_refused(folder, keep):
    write_tiny_model(folder)
    path = folder / "model.safetensors"
    path.write_bytes(path.read_bytes()[:keep])
    with pytest.raises(InputError, match="damaged or incomplete"):
        convert(folder)


@pytest.mark.parametrize("file", ["config.json", "tokenizer.json", "model.safetensors"])
def test_a_missing_file_is_named(folder, file):
    write_tiny_model(folder)
    (folder / file).unlink()
    with pytest.raises(InputError, match=f"no {file}"):
        convert(folder)
