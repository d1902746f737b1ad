"""Where the networks run, and how a GPU runs them quickly."""

import os
import sys
from collections.abc import Callable
from functools import cache

import torch
from torch import Tensor

MOST_GRAPHS = 48


@cache
def gpu_trouble() -> str:
    """Why a GPU that torch sees cannot be used, as when it is too new or too old for this build. Or nothing."""
    try:
        if torch.cuda.is_available():
            torch.cuda.set_device(int(os.environ.get("LOCAL_RANK", 0)))
            ones = torch.ones(8, 8, device="cuda")
            (ones @ ones).sum().item()
    except RuntimeError as error:
        print(
            f"Warning: the GPU cannot be used, so the CPU is. {(cause := str(error).splitlines()[0])}", file=sys.stderr
        )
        return cause
    return ""


def best_device() -> torch.device:
    if torch.cuda.is_available() and not gpu_trouble():
        return torch.device("cuda", torch.cuda.current_device())
    return torch.device("mps" if torch.backends.mps.is_available() else "cpu")


class Replays:
    """A function of one CUDA tensor, in bf16. A shape that comes twice is recorded as a graph, and replayed after that.

    A pass is some 300 small kernels, so launching them costs more than running them.
    """

    def __init__(self, function: Callable[[Tensor], Tensor]) -> None:
        self.function = function
        self.graphs: dict[torch.Size, tuple[torch.cuda.CUDAGraph, Tensor, Tensor] | None] = {}

    def _reduced(self, x: Tensor) -> Tensor:
        with torch.autocast("cuda", torch.bfloat16, torch.cuda.is_bf16_supported(False), cache_enabled=False):
            return self.function(x).float()

    def __call__(self, x: Tensor) -> Tensor:
        if x.shape not in self.graphs:
            if len(self.graphs) >= MOST_GRAPHS:
                del self.graphs[next(iter(self.graphs))]
            self.graphs[x.shape] = None
            return self._reduced(x)
        if not (found := self.graphs[x.shape]):
            graph, given = torch.cuda.CUDAGraph(), x.clone()
            with torch.cuda.graph(graph):
                found = self.graphs[x.shape] = graph, given, self._reduced(given)
        found[1].copy_(x)
        found[0].replay()
        return found[2].clone()
