"""Weights files: fp16 safetensors, with the network's shape, recipe and validation figures as metadata."""

import json
from dataclasses import asdict
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save

from motionfill.model.network import Prior, Shape
from motionfill.shared.errors import MotionFillError

FORMAT = "1"
SHIPPED = Path(__file__).parents[1] / "weights" / "prior.safetensors"


def best_device() -> torch.device:
    if torch.cuda.is_available():
        return torch.device("cuda")
    return torch.device("mps" if torch.backends.mps.is_available() else "cpu")


def save_prior(prior: Prior, path: Path, recipe: dict[str, object], validation: dict[str, float]) -> None:
    tensors = {name: tensor.half().cpu().contiguous() for name, tensor in prior.state_dict().items()}
    described = {"shape": asdict(prior.shape), "recipe": recipe, "validation": validation}
    partial = path.with_suffix(".partial")
    partial.write_bytes(
        save(tensors, {"format": FORMAT} | {key: json.dumps(value) for key, value in described.items()})
    )
    partial.replace(path)


def load_prior(path: Path | None = None, device: torch.device | None = None) -> Prior:
    path = path or SHIPPED
    try:
        with safe_open(path, "pt") as file:
            metadata = file.metadata() or {}
            if metadata.get("format") != FORMAT:
                raise MotionFillError(f"{path} is not a model that this MotionFill reads. Update MotionFill.")
            prior = Prior(Shape(**json.loads(metadata["shape"])))
            prior.load_state_dict({name: file.get_tensor(name) for name in file.keys()})  # noqa: SIM118
    except (OSError, SafetensorError, KeyError, RuntimeError) as error:
        raise MotionFillError(f"Cannot read the model {path} ({error}). Check the path, or reinstall it.") from error
    return prior.to(device or best_device()).eval()
