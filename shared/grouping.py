"""What Add Character and Extend ask of the backend: one character's motion beside another's, and a prompt's meaning."""

import math
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from . import skeleton
from .errors import MotionFillError
from .interactions import INTERACTIONS
from .jobs import MAX_OTHERS, check_arrays, check_character, check_seed, check_size, motion_shapes
from .scenery import Scenery
from .skeleton import Motion

HISTORY_SECONDS = 0.4  # of its own past that a character goes on from
SHORTEST_SECONDS = 0.25
MAX_REGION_FACES = 100_000
MAX_PROMPT = 500  # characters
CHOICES = 3


def history_frames(fps: float) -> int:
    return math.ceil(HISTORY_SECONDS * fps - 1e-6) + 1


def check_duration(frames: float, fps: float, candidates: int) -> None:
    if frames < SHORTEST_SECONDS * fps:
        raise MotionFillError(f"The range is {frames:g} frames. Give it at least {math.ceil(SHORTEST_SECONDS * fps)}.")
    check_size(frames, fps, candidates)


@dataclass(frozen=True)
class GroupRequest:
    """At even steps of time, in any one unit of length, Z up. The answer is a `FillResult` of one span."""

    ANSWER: ClassVar = "result"

    fps: float
    motion: Motion  # the character's bones. Its frames are read only as `history` and `started` say
    interaction: int  # an index of INTERACTIONS
    pivot: Motion  # on the same frames, or on none
    floor: float
    sole: float  # how far the ball of a planted foot is above the floor
    places: np.ndarray  # (T, 2) where the pelvis must be
    placed: np.ndarray  # (T,) bool
    sights: np.ndarray  # (T, 2) a point to face
    facing: np.ndarray  # (T,) bool
    region: np.ndarray  # (N, 3, 2) triangles on the ground to stay within, or none
    others: np.ndarray  # (K, T, 22, 3) the joints of everyone but the pivot
    other_sizes: np.ndarray  # (K,)
    history: int = 0  # frames at the start that are its own past: none, or `history_frames`
    started: bool = False  # the first frame gives its place and heading
    nearest: float = 0.0  # to the pivot's pelvis, on the ground
    farthest: float = 0.0  # likewise, or 0 for any distance
    scenery: Scenery = field(default_factory=Scenery)
    candidates: int = 1
    seed: int = 0

    @staticmethod
    def free(
        fps: float, motion: Motion, interaction: int, pivot: Motion | None, floor: float, sole: float
    ) -> "GroupRequest":
        """With no constraint, and nobody else."""
        count = len(motion)
        aims = np.zeros((count, 2)), np.zeros(count, bool), np.zeros((count, 2)), np.zeros(count, bool)
        alone = np.zeros((0, 3, 2)), np.zeros((0, count, skeleton.COUNT, 3)), np.zeros(0)
        return GroupRequest(fps, motion, interaction, pivot or motion[:0], floor, sole, *aims, *alone)

    def result_shapes(self, early: bool) -> dict[str, tuple[int, ...]]:
        count, frames = self.candidates, len(self.motion)
        return {"actions": (count, 1), "collisions": (count, frames, 4)} | motion_shapes("candidates", frames, count)

    def check(self) -> None:
        count = self.motion.root.size // 3
        shapes = [
            *((array, (count, 2)) for array in (self.places, self.sights)),
            *((array, (count,)) for array in (self.placed, self.facing)),
            (self.region, (self.region.size // 6, 3, 2)),
            (self.others, (min(self.other_sizes.size, MAX_OTHERS), count, skeleton.COUNT, 3)),
            (self.other_sizes, (self.other_sizes.size,)),
        ]
        check_arrays(
            self.motion,
            count,
            shapes,
            [self.placed, self.facing],
            self.floor + self.sole + self.nearest + self.farthest,
        )
        check_arrays(self.pivot, count * bool(self.pivot.root.size), [], [], 0)
        for motion in (self.motion, self.pivot):
            check_character(motion, self.fps)
        if not 0 <= self.interaction < len(INTERACTIONS) or self.history not in (0, history_frames(self.fps)):
            raise MotionFillError("The request's interaction or history is not one there is. See docs/architecture.md.")
        if self.nearest < 0 or self.farthest < 0 or 0 < self.farthest < self.nearest:
            raise MotionFillError(f"No distance is from {self.nearest:g} to {self.farthest:g}. Put the nearest first.")
        if len(self.region) > MAX_REGION_FACES:
            raise MotionFillError(f"The region has over {MAX_REGION_FACES:,} triangles. Use a simpler mesh.")
        check_seed(self.seed)
        self.scenery.check()
        check_duration(count - self.history, self.fps, self.candidates)


@dataclass(frozen=True)
class PromptRequest:
    ANSWER: ClassVar = "understood"
    scenery: ClassVar = Scenery()

    text: str
    folder: str = ""  # that holds the sentence encoder
    online: bool = False  # it may be fetched

    def result_shapes(self, early: bool) -> dict[str, tuple[int, ...]]:
        return {"choices": (CHOICES,)}


@dataclass(frozen=True)
class Understood:
    choices: np.ndarray  # (CHOICES,) indices of INTERACTIONS, the nearest first
    sure: bool  # the first is what the prompt means
    how: str

    def interaction(self, prompt: str) -> int:
        if not self.sure:
            names = ", ".join(f"'{INTERACTIONS[index].name}'" for index in self.choices)
            raise MotionFillError(
                f"The model does not know '{prompt[:60]}' ({self.how}). Try one of the nearest: {names}."
            )
        return int(self.choices[0])
