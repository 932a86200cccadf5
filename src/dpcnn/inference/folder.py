"""The model folder: `model.json`, `vocabulary.json` and `weights.safetensors`. It stands alone and holds no pickle."""

import json
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor

from dpcnn.errors import InputError
from dpcnn.inference.description import Description
from dpcnn.inference.files import DESCRIPTION, VOCABULARY, WEIGHTS, model_folder, refuse_to_replace_other_files
from dpcnn.inference.samples import sample_documents
from dpcnn.model.architecture import Architecture, OutsideArchitecture, TvView
from dpcnn.model.build import build_network
from dpcnn.model.compute import PORTABLE, scoring_on
from dpcnn.model.frozen import FrozenInputs
from dpcnn.model.linear import Blend
from dpcnn.model.network import Network
from dpcnn.model.outside import NetworkClass
from dpcnn.storage import file_crc32, read_json, staged, write_json
from dpcnn.text.vocabulary import Vocabulary

# Prefixes of tensors' names.
_FROZEN = "frozen."
_BLEND = "blend."
_TOLERANCE = 1e-4  # between the logits before and after saving


@dataclass
class Model:
    """All that a model folder holds."""

    network: Network
    description: Description
    vocabulary: Vocabulary
    blend: Blend | None = None  # the calibration, and the linear part if it has one

    def without_blend(self) -> "Model":
        """The network alone, uncalibrated. It reads no characters."""
        return replace(self, blend=None, description=replace(self.description, spelt_words=0))

    def to(self, device: torch.device) -> None:
        self.network.to(device)
        if self.blend:
            self.blend.to(device)


def save_model(folder: Path, model: Model) -> None:
    """Writes the folder only if, loaded again, it gives the network's own answers."""
    refuse_to_replace_other_files(folder)
    network = model.network
    tensors = network.saved_weights() | {_FROZEN + name: table for name, table in network.frozen.named_buffers()}
    if model.blend:
        tensors |= model.blend.state_dict(prefix=_BLEND)
    with staged(folder) as draft:
        draft.mkdir()
        (draft / VOCABULARY).write_bytes(json.dumps(model.vocabulary.words, ensure_ascii=False).encode())
        save_file({name: _own_copy(tensor) for name, tensor in tensors.items()}, draft / WEIGHTS)
        (draft / WEIGHTS).chmod((draft / VOCABULARY).stat().st_mode)  # safetensors leaves it private
        kind = "outside" if isinstance(network.architecture, OutsideArchitecture) else "architecture"
        shape = {kind: asdict(network.architecture), "tv": network.frozen.views}
        checksums = {name: file_crc32(draft / name) for name in (VOCABULARY, WEIGHTS)}
        write_json(draft / DESCRIPTION, model.description.to_json() | shape | {"crc32": checksums})

        reloaded = _load(draft, getattr(network, "network_class", None))
        reloaded.to(next(network.parameters()).device)
        if not torch.allclose(_sample_logits(reloaded), _sample_logits(model), rtol=_TOLERANCE, atol=_TOLERANCE):
            raise InputError(
                f"Loaded again, the network {network.architecture.name} gives other answers, so it was not saved. "
                "Keep all that it learns or draws at random in parameters or persistent buffers."
            )


def load_model(folder: Path, network_class: NetworkClass | None = None) -> Model:
    """`folder` is a model folder, or the run folder that holds one."""
    folder = model_folder(folder)
    try:
        return _load(folder, network_class)
    except InputError:
        raise
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{folder / DESCRIPTION} is damaged ({error!r}). Copy the model folder again.") from None


def _load(folder: Path, network_class: NetworkClass | None) -> Model:
    saved = read_json(folder / DESCRIPTION)
    description = Description.from_json(saved, folder)
    for name in (VOCABULARY, WEIGHTS):
        if not (folder / name).is_file() or file_crc32(folder / name) != saved["crc32"][name]:
            raise InputError(f"{folder / name} is missing or damaged. Copy the model folder again.")

    tensors = load_file(folder / WEIGHTS)
    frozen = FrozenInputs([TvView(*view) for view in saved["tv"]], _pop_group(tensors, _FROZEN))
    blend = _pop_group(tensors, _BLEND)
    architecture = _architecture(saved, folder, network_class)
    with torch.random.fork_rng([]):  # building a network may draw weights
        network = build_network(architecture, len(description.labels), frozen, network_class)
    weights = network.saved_weights()
    for name in weights.keys() | tensors.keys():
        if name not in weights or name not in tensors or weights[name].shape != tensors[name].shape:
            raise InputError(f"{folder}: the network {architecture.name} does not fit the saved weight {name}.")
        weights[name].copy_(tensors[name])
    vocabulary = Vocabulary(read_json(folder / VOCABULARY))
    network.eval().requires_grad_(False)
    return Model(network, description, vocabulary, Blend.from_tensors(blend) if blend else None)


def _pop_group(tensors: dict[str, Tensor], prefix: str) -> dict[str, Tensor]:
    return {name.removeprefix(prefix): tensors.pop(name) for name in list(tensors) if name.startswith(prefix)}


def _architecture(
    saved: dict[str, Any], folder: Path, network_class: NetworkClass | None
) -> Architecture | OutsideArchitecture:
    if "outside" not in saved:
        if network_class is not None:
            raise InputError(f"{folder} holds a built-in network. Leave out the network's class.")
        return Architecture(**saved["architecture"])
    architecture = OutsideArchitecture(**saved["outside"])
    if network_class is None:
        raise InputError(
            f"{folder} holds the weights of an outside network, {architecture.name}. Give its class: "
            "Classifier.load(MODEL, network=CLASS) in Python, or --network MODULE.CLASS."
        )
    return architecture


@torch.no_grad()
def _sample_logits(model: Model) -> Tensor:
    network = model.network
    device = next(network.parameters()).device
    documents = sample_documents(len(model.vocabulary))
    ids, lengths = (torch.from_numpy(array).to(device) for array in (documents.ids, documents.lengths))
    modes = {module: module.training for module in network.modules()}
    try:
        with scoring_on(device, PORTABLE), torch.autocast(device.type, enabled=False):
            return network.eval()(ids, lengths).cpu()
    finally:
        for module, was_training in modes.items():
            module.training = was_training


def _own_copy(tensor: Tensor) -> Tensor:
    """The tensor as safetensors takes it: on the CPU, dense, and sharing memory with no other, as tied weights do."""
    return tensor.detach().to("cpu", memory_format=torch.contiguous_format, copy=True)
