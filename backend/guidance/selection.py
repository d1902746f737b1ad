"""Choose the candidates to offer. The paper's criteria spread samples only along the classes; this adds distance."""

import numpy as np
import torch
from torch import Tensor

from motionfill.guidance.search import Scores
from motionfill.model import features as ft

# In metres of mean joint distance from the candidates chosen so far:
NEW_CLASS = 0.03  # what an action that is not yet on offer is worth
UNWELCOME = 0.08  # what one more unasked action costs
FLAW_COST = 0.03  # what a unit of flaws costs
FAR_ENOUGH = 0.15  # what distance is worth at most, at a variety of 1
UNASKED_SHARE = 0.25  # of the candidates, which show an action that no plain sample does
WIDENING = 2.3  # plain samples lie nearer to each other than to the capture, by about this factor
TYPICAL_SHARE = 0.375  # of the candidates, which stand for the plain samples rather than differ from them


def distances(motion: Tensor, made: Tensor) -> np.ndarray:
    """The mean joint distance (B, B) between each two motions, over the frames `made`."""
    joints = ft.world_positions(motion[:, made][:, :: max(int(made.sum()) // 12, 1)])
    points = joints.flatten(1, 2).transpose(0, 1)
    return torch.stack([torch.cdist(part, part).sum(0) for part in points.split(32)]).sum(0).cpu().numpy() / len(points)


def farthest(apart: np.ndarray, count: int) -> list[int]:
    """Row 0, then each time the row farthest from all chosen so far."""
    chosen = [0]
    while len(chosen) < count:
        nearest = apart[chosen].min(0)
        nearest[chosen] = -np.inf
        chosen.append(int(nearest.argmax()))
    return chosen


def varied(apart: np.ndarray, scores: Scores, plain: np.ndarray, count: int, variety: float) -> list[int]:
    """Row 0, then sound rows that differ in pose and action, then some that best cover the rows `plain`."""
    chosen, typical = [0], int(TYPICAL_SHARE * count / max(variety, 1))
    usual = np.isin(scores.classes, scores.classes[np.append(0, plain)])
    while len(chosen) < count:
        if len(chosen) < count - typical:
            novel = ~np.isin(scores.classes, scores.classes[chosen])
            # Most candidates should be the expected action done otherwise, and no unasked action should come twice.
            welcome = usual | (novel & ((~usual[chosen]).sum() < UNASKED_SHARE * count * variety))
            worth = np.minimum(apart[chosen].min(0), FAR_ENOUGH * variety) - UNWELCOME * ~welcome
            worth += NEW_CLASS * min(variety, 1) * novel * welcome * scores.odds.max(1) - FLAW_COST * scores.flaws
        else:
            others = np.where(np.arange(len(apart))[:, None] == plain, np.inf, apart[:, plain])
            worth = -np.minimum(others, others[chosen].min(0)).mean(1) - 0.05 * FLAW_COST * scores.flaws
        worth[chosen] = -np.inf
        chosen.append(int(worth.argmax()))
    return chosen
