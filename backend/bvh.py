"""BVH files. Saving rewrites only the rows that changed, so the hierarchy and every other frame stay to the letter."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from motionfill.shared.errors import MotionFillError
from motionfill.shared.rig import Rig

MAX_BYTES = 512 * 2**20
_CHANNELS = {f"{axis}{kind}" for axis in "xyz" for kind in ("position", "rotation")}


@dataclass
class Joint:
    name: str
    parent: int
    offset: np.ndarray = field(default_factory=lambda: np.zeros(3))
    end: np.ndarray = field(default_factory=lambda: np.zeros(3))  # of its End Site
    columns: dict[str, int] = field(default_factory=dict)  # channel, in lower case and file order: its column

    @property
    def order(self) -> str:
        """The order in which its rotations apply, which is the reverse of the file's."""
        turned = "".join(channel[0].upper() for channel in reversed(self.columns) if channel.endswith("rotation"))
        return turned + "".join(axis for axis in "XYZ" if axis not in turned)

    def columns_of(self, kind: str) -> dict[int, int]:
        """For "position" or "rotation", each axis that has a channel, and its column."""
        return {axis: self.columns[name + kind] for axis, name in enumerate("xyz") if name + kind in self.columns}


@dataclass(frozen=True)
class Bvh:
    header: list[str]  # lines, up to Frame Time
    rows: list[str]
    joints: list[Joint]
    fps: float
    values: np.ndarray  # (frames, channels)

    def rig(self) -> Rig:
        rest = np.tile(np.eye(4), (len(self.joints), 1, 1))
        for index, joint in enumerate(self.joints):
            rest[index, :3, 3] = joint.offset + (rest[joint.parent, :3, 3] if joint.parent >= 0 else 0)
        return Rig(
            names=tuple(joint.name for joint in self.joints),
            parents=tuple(joint.parent for joint in self.joints),
            rest=rest,
            tails=rest[:, :3, 3] + [joint.end for joint in self.joints],
            shift_axes=np.array([np.eye(3) * (len(joint.columns_of("position")) == 3) for joint in self.joints]),
            inherits_rotation=np.ones(len(self.joints), bool),
        )

    def retimed(self, fps: float, count: int) -> "Bvh":
        """Cut short, or with its last frame held, and at another rate."""
        rows = np.arange(count).clip(max=len(self.rows) - 1)
        start = max(i for i, line in enumerate(self.header[:-1]) if line.strip())
        header = [*self.header[:start], f"Frames: {count}", f"Frame Time: {1 / fps:.8f}"]
        return Bvh(header, [self.rows[row] for row in rows], self.joints, fps, self.values[rows])

    def save(self, path: Path, values: np.ndarray) -> None:
        rows = list(self.rows)
        for frame in np.flatnonzero((values != self.values).any(1)):
            rows[frame] = " ".join(f"{value:.9g}" for value in values[frame])
        path.write_text("\n".join([*self.header, *rows, ""]), "utf-8", "surrogateescape")


def _numbers(words: list[str], count: int) -> np.ndarray:
    if len(words) != count:
        raise ValueError(f"it has {len(words)} numbers where {count} belong")
    numbers = np.array(words, float)
    if not np.isfinite(numbers).all():
        raise ValueError("it holds NaN or infinity")
    return numbers


def _hierarchy(lines: Iterator[str]) -> list[Joint]:
    joints: list[Joint] = []
    open_joints: list[int | None] = []  # None for an End Site
    columns = 0
    # Some writers put braces on a line with other things.
    for line in (part for whole in lines for part in re.split(r"{|(})", whole) if part and part.strip()):
        keyword, *words = line.split()
        keyword, current = keyword.lower(), next((joint for joint in open_joints[::-1] if joint is not None), -1)
        if keyword == "motion" and joints and not open_joints:
            return joints
        if keyword == ("joint" if open_joints else "root"):
            open_joints.append(len(joints))
            joints.append(Joint(" ".join(words), current))
        elif keyword == "end" and open_joints:
            open_joints.append(None)
        elif keyword == "}" and open_joints:
            open_joints.pop()
        elif keyword == "offset" and open_joints:
            setattr(joints[current], "end" if open_joints[-1] is None else "offset", _numbers(words, 3))
        elif keyword == "channels" and open_joints:
            names = [word.lower() for word in words[1:]]
            if words[:1] != [str(len(_CHANNELS.intersection(names)))] or len(names) != int(words[0]):
                raise ValueError("its channels are not a count and that many of Xposition to Zrotation")
            joints[current].columns = {name: columns + index for index, name in enumerate(names)}
            columns += len(names)
        elif keyword != "hierarchy":
            raise ValueError(f"'{line.split()[0][:40]}' does not belong here")
    raise ValueError("the file ends before MOTION")


def _labelled(line: str, label: str) -> float:
    name, _, value = line.partition(":")
    if name.lower().split() != label.lower().split():
        raise ValueError(f"'{label}:' belongs here")
    number = float(_numbers(value.split(), 1)[0])
    if number <= 0:
        raise ValueError(f"'{label}' must be above zero")
    return number


def parse(text: str, name: str) -> Bvh:
    every, number = text.split("\n"), 0

    def filled() -> Iterator[str]:
        nonlocal number
        for number, line in enumerate(every, 1):  # noqa: B007
            if line.strip():
                yield line

    lines = filled()
    try:
        joints = _hierarchy(lines)
        count, frame_time = (_labelled(next(lines, ""), label) for label in ("Frames", "Frame Time"))
        header, width = every[:number], sum(len(joint.columns) for joint in joints)
        rows = [(line, _numbers(line.split(), width)) for line in lines]
        if len(rows) != count:
            raise ValueError(f"the file has {len(rows)} frames, but says {count:g}")
    except ValueError as error:
        raise MotionFillError(f"{name}, line {number}: {error}. Correct it, or export the BVH again.") from error
    fps = 1 / frame_time
    fps = round(fps) if abs(fps - round(fps)) < 5e-4 * fps else fps  # files round 1/30 to a few digits
    return Bvh(header, [line for line, _ in rows], joints, float(fps), np.array([row for _, row in rows]))


def load(path: Path) -> Bvh:
    if path.stat().st_size > MAX_BYTES:
        raise MotionFillError(f"{path} is over the limit of {MAX_BYTES >> 20} MiB. Split it into shorter takes.")
    return parse(path.read_text("utf-8-sig", "surrogateescape"), str(path))
