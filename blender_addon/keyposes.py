"""Which times are key poses, and which range to fill."""

import math
from dataclasses import dataclass

import bpy
import numpy as np

from . import armature, curves
from .shared.errors import MotionFillError
from .shared.jobs import CONTEXT_SECONDS
from .splice import NEAREST_KEY

HOLD_SECONDS = 0.1  # of the held pose beyond the first and last key poses
DENSE_SECONDS = 0.17  # key poses this close together are motion, not blocking


def key_times(found: list[bpy.types.FCurve], selected: bool = False) -> np.ndarray:
    columns = (
        curves.column(curve, "co")[curves.column(curve, "select_control_point") if selected else slice(None), 0]
        for curve in found
    )
    return np.unique(np.concatenate([np.zeros(0), *columns]).round(3))


@dataclass(frozen=True)
class KeyPoses:
    times: np.ndarray  # at least two
    selected: np.ndarray  # times of the selected keys
    body_curves: list[bpy.types.FCurve]

    @staticmethod
    def read(obj: bpy.types.Object, names: list[str]) -> "KeyPoses":
        """A key pose is a time at which at least half of the animated ones among the named bones are keyed."""
        existing, by_bone = curves.by_address(obj), []
        for bone in (obj.pose.bones[name] for name in names):
            addresses = armature.rotation_address(bone) + armature.location_address(bone)
            by_bone.append([existing[address] for address in addresses if address in existing])
        body_curves = [curve for found in by_bone for curve in found]
        for curve in body_curves:
            points = curves.column(curve, "co")
            if len(bad := points[~np.isfinite(points).all(1)]):
                raise MotionFillError(f"The key at frame {bad[0, 0]:g} of {curve.data_path} is NaN. Key it again.")
        animated = [times for times in map(key_times, by_bone) if len(times) > 1]
        times, counts = np.unique(np.concatenate([np.zeros(0), *animated]), return_counts=True)
        times = times[2 * counts >= len(animated)]
        if len(times) < 2:
            raise MotionFillError(
                "Fill Gap needs at least two key poses. Key the whole body, or at least half of its animated bones, "
                "on two frames."
            )
        return KeyPoses(times, key_times(body_curves, selected=True), body_curves)

    def range(self, start: float | None, end: float | None, playhead: float) -> tuple[float, float]:
        """The range asked for, or else the selected keys, or else the key poses around the playhead."""
        if start is None and end is None:
            if len(self.selected) > 1:
                start, end = self.selected[[0, -1]]
            elif self.times[0] <= playhead <= self.times[-1]:
                after = min(int(np.searchsorted(self.times, playhead, "right")), len(self.times) - 1)
                start, end = self.times[[after - 1, after]]
            else:
                raise MotionFillError("The playhead is not between two key poses. Move it there, or select the keys.")
        first = self.times[0] if start is None else max(start, self.times[0])
        last = self.times[-1] if end is None else min(end, self.times[-1])
        if first >= last:
            raise MotionFillError(
                f"The range is not between two key poses. Choose one from {self.times[0]:g} to {self.times[-1]:g}."
            )
        return float(first), float(last)

    def frames(self, start: float, end: float) -> tuple[np.ndarray, np.ndarray]:
        """The times to sample in a range, less any dense keys at its ends, and which of them are key poses."""
        inner = (self.times > start + NEAREST_KEY) & (self.times < end - NEAREST_KEY)
        poses, keys = np.union1d(self.times[inner], (start, end)), key_times(self.body_curves)
        keys = np.union1d(poses, keys[(keys > start) & (keys < end) & ~curves.near(keys, poses, NEAREST_KEY)])
        whole = np.arange(np.floor(start) + 1, end)
        frames = np.union1d(keys, whole[~curves.near(whole, keys, NEAREST_KEY)])
        # Key poses a frame apart leave nothing to fill, even when they fall between whole frames.
        after = np.searchsorted(poses, frames).clip(1, len(poses) - 1)
        known = np.isin(frames, poses) | (poses[after] - poses[after - 1] <= 1 + NEAREST_KEY)
        if known.all():
            raise MotionFillError(
                f"Every frame from {start:g} to {end:g} is a key pose already. Delete the keys that you want filled."
            )
        first, last = np.flatnonzero(~known)[[0, -1]]
        return frames[first - 1 : last + 2], known[first - 1 : last + 2]

    def context(self, edge: float, direction: int, fps: float) -> np.ndarray:
        """Frames just outside the range whose motion the fill should flow out of or into, nearest first."""
        reach = np.sort((self.times - edge) * direction)
        reach = reach[reach > curves.SAME_TIME]
        if not len(reach):
            return edge + direction * np.arange(1, math.ceil(HOLD_SECONDS * fps) + 1)
        dense = reach[np.logical_and.accumulate(np.diff(reach, prepend=0) <= max(DENSE_SECONDS * fps, 1))]
        if len(dense):
            return edge + direction * np.arange(1, min(max(round(CONTEXT_SECONDS * fps), 2), int(dense[-1]) + 1))
        # Interpolated blocking is no motion to imitate, but its speed must be met. A step has no speed to meet.
        if self._stepped(edge + direction / 2):
            return np.zeros(0)
        return edge + direction * np.arange(1, max(round(fps / 30), 1) + 1)

    def _stepped(self, time: float) -> bool:
        for curve in self.body_curves:
            index = np.searchsorted(curves.column(curve, "co")[:, 0], time)
            if 0 < index < len(curve.keyframe_points) and curve.keyframe_points[index - 1].interpolation == "CONSTANT":
                return True
        return False
