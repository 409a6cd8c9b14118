"""A model's files as Hugging Face lays them out: finding them, and reading the weights."""

import json
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import gguf
import huggingface_hub
import numpy as np
from gguf.utility import LocalTensor, SafetensorsLocal
from huggingface_hub import errors as hub_errors
from numpy.typing import NDArray

from evalmill.errors import EvalmillError, InputError

SMALL_FILES = (
    "config.json",
    "generation_config.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "chat_template.jinja",
    "model.safetensors.index.json",
)
WEIGHT_FILES = "model*.safetensors"

_FLOATS = {
    "BF16": gguf.GGMLQuantizationType.BF16,
    "F16": gguf.GGMLQuantizationType.F16,
    "F32": gguf.GGMLQuantizationType.F32,
}


class Unsupported(InputError):
    def __init__(self, what: str) -> None:
        super().__init__(
            f"The CPU engine cannot convert {what}. Give it the path of a GGUF file of this "
            "model instead, or serve it with vLLM on a GPU."
        )


@dataclass(frozen=True)
class Weight:
    stored: LocalTensor

    @property
    def shape(self) -> tuple[int, ...]:
        return self.stored.shape

    def read(self) -> NDArray[np.float32]:
        raw = np.asarray(self.stored.mmap_bytes()).reshape(*self.shape[:-1], -1)
        return gguf.dequantize(raw, _FLOATS[self.stored.dtype])


def find_folder(model: str, *, weights: bool) -> Path:
    """The user's folder, or the model's in Hugging Face's cache, downloaded as far as needed."""
    if (folder := Path(model).expanduser()).is_dir():
        return folder
    try:
        return _download(model, weights)
    except InputError:
        raise
    except hub_errors.HFValidationError:
        raise InputError(f"{model} is neither a folder nor a name like owner/model.") from None
    except hub_errors.GatedRepoError:
        raise InputError(
            f"{model} is gated. Accept its licence on Hugging Face, then set HF_TOKEN."
        ) from None
    except hub_errors.RepositoryNotFoundError:
        raise InputError(
            f"There is no folder {model}, and no such model on Hugging Face. "
            "Check the name, and for a private model set HF_TOKEN."
        ) from None
    except Exception as error:
        # The hub's client lets through the errors of whichever HTTP library it uses.
        reason = str(error.__cause__ or error).strip().partition("\n")[0]
        raise EvalmillError(
            f"Could not download {model} ({reason}). "
            "Check the name and the network, or give the path of a folder."
        ) from None


def _download(model: str, weights: bool) -> Path:
    """Each file by its name, all of one commit. Not every mirror can list a repository."""
    folder = Path(huggingface_hub.hf_hub_download(model, SMALL_FILES[0])).parent
    fetch = partial(huggingface_hub.hf_hub_download, model, revision=folder.name)
    for name in SMALL_FILES[1:]:
        with suppress(hub_errors.EntryNotFoundError):
            fetch(name)
    if weights:
        shards = read_json(folder, SMALL_FILES[-1], optional=True).get("weight_map", {})
        for name in sorted(set(shards.values())) or ["model.safetensors"]:
            try:
                fetch(name)
            except hub_errors.EntryNotFoundError as error:
                # Whoever reads the weights says what to do about a model that has no such file.
                if isinstance(error, hub_errors.LocalEntryNotFoundError):
                    raise
    return folder


def read_json(folder: Path, name: str, *, optional: bool = False) -> dict[str, Any]:
    path = folder / name
    if not path.is_file():
        if optional:
            return {}
        raise Unsupported(f"a model with no {name}")
    try:
        value = json.loads(path.read_bytes())
    except ValueError:
        value = None
    if not isinstance(value, dict):
        raise InputError(f"{path} is not a JSON object. Download the model again.")
    return value


def read_weights(folder: Path) -> dict[str, Weight]:
    index = read_json(folder, "model.safetensors.index.json", optional=True)
    names = sorted(set(index.get("weight_map", {}).values())) or ["model.safetensors"]
    weights = {}
    for path in (folder / name for name in names):
        if not path.is_file():
            raise Unsupported(f"a model with no {path.name}")
        damaged = InputError(f"{path} is damaged or incomplete. Download it again.")
        try:
            tensors = SafetensorsLocal(path).tensors
        except (ValueError, KeyError):
            raise damaged from None
        size = path.stat().st_size
        for name, tensor in tensors.items():
            if tensor.dtype not in _FLOATS:
                raise Unsupported(f"weights of type {tensor.dtype}")
            if tensor.data_range.offset + tensor.data_range.size > size:
                raise damaged
            weights[name] = Weight(tensor)
    return weights
