"""Builds the PyTorch network of a model folder, and saves and loads files of tensors."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import torch
from safetensors import safe_open
from safetensors.torch import save
from torch import Tensor

from reader.formats.arrays import CHECKSUM, checksum, verify
from reader.formats.storage import write_file
from reader.model.folder import CONFIG, WEIGHTS, Model, blaming, check_shapes
from reader.model.network import Network
from reader.model.parts import check_parts


def build_network(model: Model, backend: str = "auto") -> Network:
    """The network of a stored model. It is on the CPU, and its weights share memory with the model's arrays."""
    with blaming(model.folder / CONFIG):
        check_parts(model.config)
    with blaming(model.folder / WEIGHTS):
        # On the meta device a damaged configuration allocates nothing, and no random numbers are drawn.
        with torch.device("meta"):
            network = Network(model.config, torch.from_numpy(model.vocabulary.vectors), backend)
        check_shapes(model.weights, _shapes(network))
    network.load_state_dict({name: torch.from_numpy(array) for name, array in model.weights.items()}, assign=True)
    return network


def check_weights(network: Network, weights: Mapping[str, Tensor]) -> None:
    check_shapes({name: tensor.float().numpy() for name, tensor in weights.items()}, _shapes(network))


def _shapes(network: Network) -> dict[str, list[int]]:
    return {name: list(tensor.shape) for name, tensor in network.state_dict().items()}


def save_weights(folder: Path, network: Network) -> None:
    save_tensors(folder / WEIGHTS, network.state_dict())


def save_tensors(path: Path, tensors: Mapping[str, Tensor], metadata: Mapping[str, str] | None = None) -> None:
    plain, metadata = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}, metadata or {}
    write_file(path, save(plain, {**metadata, CHECKSUM: checksum(_contents(plain), metadata)}))


def load_tensors(path: Path) -> tuple[dict[str, Tensor], dict[str, str]]:
    """A file's tensors and metadata.

    The tensors are copied, since safetensors maps them from a file that may change.
    """
    with safe_open(path, "pt") as file:
        tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
        metadata = file.metadata() or {}
    verify(_contents(tensors), metadata)
    return tensors, metadata


def _contents(tensors: Mapping[str, Tensor]) -> dict[str, np.ndarray]:
    return {name: tensor.reshape(-1).view(torch.uint8).numpy() for name, tensor in tensors.items() if tensor.numel()}
