"""Score samples of one span: the classifier's odds, and flaws in place of the paper's smoothness term.

The paper's term is the step from each key to the next frame, which is least for a motion that freezes.
"""

import torch
from torch import Tensor

from motionfill.guidance.search import Scores
from motionfill.model import features as ft
from motionfill.model.classifier import Classifier
from motionfill.samplers.likeliest import drag
from motionfill.scene.guide import Guide
from motionfill.shared import skeleton

# How much of each flaw is as bad as the distance between two classes.
SEAM = 0.02  # m a frame², the joints' mean change of velocity at a key
JERK = 150.0  # m/s³
DRAG = 0.25  # m
SINKING = 0.03  # m, of the lowest joint at its worst
HOVERING = 10.0  # frames with no foot down and no fall
COLLISION = 0.025  # m
MISSED_HINT = 0.4  # of the odds


def span_odds(classifier: Classifier, motion: Tensor, made: Tensor) -> Tensor:
    """The odds (B, A) of each action in the frames `made`, seen with the key on either side."""
    rows = made.nonzero()[:, 0]
    return classifier(motion[:, int(rows[0]) - 1 : int(rows[-1]) + 2]).softmax(-1)


def flaws(motion: Tensor, made: Tensor) -> Tensor:
    joints = ft.world_positions(motion)
    bends, inner = joints.diff(2, dim=1), made[1:-1]
    seams = bends.norm(dim=-1).mean(-1)[:, (made[2:] | made[:-2]) & ~inner].sum(1) / 2
    lowest = joints[..., 2].amin(-1)
    sinking = (lowest[:, ~made].amin().clamp(max=0) - lowest[:, made].amin(1)).clamp(min=0)
    falling = bends[:, :, :10, 2].mean(-1) * skeleton.FPS**2 < -3
    raised = lowest[:, 1:-1] > lowest[:, ~made].amax() + 0.04
    hovering = (raised & ~falling & inner).sum(1)
    shaking = bends.diff(dim=1).norm(dim=-1).mean(-1)[:, inner[1:]].mean(1) * skeleton.FPS**3
    return shaking / JERK + seams / SEAM + drag(motion, made) / DRAG + sinking / SINKING + hovering / HOVERING


def score(classifier: Classifier, made: Tensor, hint: int | None, guide: Guide | None, motion: Tensor) -> Scores:
    odds, found = span_odds(classifier, motion, made), flaws(motion, made)
    if guide and guide.uses.guidance:
        found = found + guide.depth(motion, made) / COLLISION
    if hint is not None:
        found = found + (1 - odds[:, hint]) / MISSED_HINT
    return Scores(*(torch.nan_to_num(part, 1e6).cpu().double().numpy() for part in (odds, found)))
