"""Choose which of many samples to offer."""

from torch import Tensor

from motionfill.model import features as ft
from motionfill.sampler import DRAG_COST, drag


def most_varied(samples: Tensor, made: Tensor, count: int) -> Tensor:
    """The first sample, then each time the one farthest from all chosen so far, less a cost for dragging its feet."""
    joints, cost = ft.world_positions(samples)[:, made], DRAG_COST * drag(samples, made)
    chosen, nearest = [0], cost.new_full(cost.shape, float("inf"))
    while len(chosen) < count:
        nearest = nearest.minimum((joints - joints[chosen[-1]]).norm(dim=-1).mean((1, 2)))
        nearest[chosen[-1]] = -float("inf")
        chosen.append(int((nearest - cost).argmax()))
    return samples[chosen]
