"""A studio's own folder of takes, as training data."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from motionfill.character import Character, list_files, load_take
from motionfill.cleanup.footing import floor_height
from motionfill.shared import skeleton
from motionfill.shared.errors import MotionFillError
from motionfill.shared.skeleton import Motion
from motionfill.takes import Take
from motionfill.timeline import resample
from motionfill.training.windows import SHORTEST_TAKE

HELD_OUT = 8  # one in this many takes is for validation


@dataclass(frozen=True, kw_only=True)
class OwnTake(Take):
    motion: Motion

    def load(self) -> Motion:
        return self.motion


def _read(path: Path, body_model: Path | None) -> OwnTake:
    """At 30 fps and the canonical size, with its floor at zero. Its name is its description."""
    file = load_take(path, body_model)
    try:
        character = Character(file)
    except MotionFillError as error:
        raise MotionFillError(f"{path}: {error}") from error
    motion = character.motion(character.bound(file.values), file.values)
    seconds = np.arange(len(file.values)) / file.fps
    motion = resample(motion, seconds, np.arange(0, seconds[-1] + 1e-6, 1 / skeleton.FPS))
    motion = motion.scaled(skeleton.LEG_LENGTH / skeleton.leg_length(motion.offsets))
    floor = floor_height(motion) - skeleton.BALL_HEIGHT if len(motion) > 1 else 0
    return OwnTake(
        path, file.fps, re.sub(r"[\W_]+", " ", path.stem), motion=replace(motion, root=motion.root - (0, 0, floor))
    )


def split(folder: Path, body_model: Path | None) -> tuple[list[Take], list[Take]]:
    """Takes to learn from, and takes to validate on."""
    takes = [
        take for take in (_read(path, body_model) for path in list_files(folder, body_model)) if len(take.motion) > 15
    ]
    long = [take for take in takes if len(take.motion) > SHORTEST_TAKE + 5]
    if len(long) < 2:
        raise MotionFillError(
            f"{folder} needs two takes of 3 s or more: one to learn from and one to check on. Add some."
        )
    held = {take.path for take in long[1::HELD_OUT]}
    return [take for take in takes if take.path not in held], [take for take in takes if take.path in held]
