"""Weights files: fp16 safetensors, with the network's kind, shape, recipe and validation figures as metadata."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import TypeVar

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save

from motionfill.model.classifier import Classifier
from motionfill.model.devices import best_device
from motionfill.model.network import Cleaner, Decoder, Prior, Shape
from motionfill.model.pair import Pair
from motionfill.shared.errors import MotionFillError

FORMAT = "2"
FOLDER = Path(__file__).parents[1] / "weights"
Network = Prior | Decoder | Cleaner | Pair | Classifier
KINDS: dict[str, type[Network]] = {
    "prior": Prior, "vae": Decoder, "gan": Decoder, "cleaner": Cleaner, "pair": Pair,
    "classifier": Classifier, "judge": Classifier
}  # fmt: skip
# The branches that each format lacks. They stay at zero, where they add nothing.
_LACKS = {"1": ("read_cues.", "read_scene."), FORMAT: ()}
_Wanted = TypeVar("_Wanted", bound=torch.nn.Module)


def shipped(kind: str) -> Path:
    return FOLDER / f"{kind}.safetensors"


def save_network(
    network: Network, kind: str, path: Path, recipe: dict[str, object], validation: dict[str, float]
) -> None:
    tensors = {name: tensor.half().cpu().contiguous() for name, tensor in network.state_dict().items()}
    described = {"shape": asdict(network.shape), "recipe": recipe, "validation": validation}
    metadata = {"format": FORMAT, "kind": kind} | {key: json.dumps(value) for key, value in described.items()}
    partial = path.with_suffix(".partial")
    partial.write_bytes(save(tensors, metadata))
    partial.replace(path)


def load_network(path: Path, wanted: type[_Wanted], device: torch.device | None = None) -> _Wanted:
    try:
        with safe_open(path, "pt") as file:
            metadata = file.metadata() or {}
            if metadata.get("format") not in _LACKS:
                raise MotionFillError(f"{path} is not a model that this MotionFill reads. Update MotionFill.")
            kind = metadata.get("kind", "prior")
            network = KINDS[kind](Shape(**json.loads(metadata["shape"])))
            lacks = _LACKS[metadata["format"]]
            blank = {name: tensor for name, tensor in network.state_dict().items() if name.startswith(lacks)}
            network.load_state_dict(blank | {name: file.get_tensor(name) for name in file.keys()})  # noqa: SIM118
    except (OSError, SafetensorError, KeyError, RuntimeError) as error:
        raise MotionFillError(f"Cannot read the model {path} ({error}). Check the path, or reinstall it.") from error
    if not isinstance(network, wanted):
        raise MotionFillError(f"{path} holds a {kind}, which cannot serve here. Name another model.")
    return network.to(device or best_device()).eval()


def load_prior(path: Path | None = None, device: torch.device | None = None) -> Prior:
    return load_network(path or shipped("prior"), Prior, device)
