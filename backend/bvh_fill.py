"""Fill Gap on BVH files, through the same mapping, binding and fill as in Blender."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from motionfill import bvh
from motionfill.fill import fill
from motionfill.interpolation import neighbours
from motionfill.model.network import Prior
from motionfill.model.weights import load_prior
from motionfill.shared import rotations as rot
from motionfill.shared.binding import bind, posed_bones
from motionfill.shared.channels import respell
from motionfill.shared.errors import MotionFillError
from motionfill.shared.floor import floor_samples, planted_height
from motionfill.shared.jobs import CONTEXT_SECONDS, FillRequest, check_size
from motionfill.shared.mapping import map_rig
from motionfill.shared.rig import Poses, Posing
from motionfill.timeline import runs
from motionfill.turns import guess_heading


@dataclass(frozen=True)
class Filled:
    paths: list[Path]  # one for each candidate, the most likely first
    warnings: list[str]


class Character:
    """The humanoid in a BVH file."""

    def __init__(self, file: bvh.Bvh) -> None:
        self.file, self.rig = file, file.rig()
        self.mapping = map_rig(self.rig)
        self.upright = np.eye(4)
        self.upright[:3, :3] = rot.between(self.mapping.facing[:, 2], np.array([0.0, 0, 1]))
        posed = posed_bones(self.rig, self.mapping)[0]
        self.body = sorted({link for bone in posed for link in self.rig.lineage(bone)})
        for joint in (file.joints[bone] for bone in posed):
            if len(joint.columns_of("rotation")) < 3:
                raise MotionFillError(f"'{joint.name}' lacks a rotation channel. Export the BVH with all three.")

    def basis(self, values: np.ndarray) -> np.ndarray:
        """The body's channels (T, channels) as matrices (T, B, 4, 4)."""
        basis = np.tile(np.eye(4), (len(values), len(self.file.joints), 1, 1))
        for bone in self.body:
            joint, angles = self.file.joints[bone], np.zeros((len(values), 3))
            for axis, column in joint.columns_of("rotation").items():
                angles[:, axis] = np.radians(values[:, column])
            basis[:, bone, :3, :3] = rot.from_euler(angles, joint.order)
            for axis, column in joint.columns_of("position").items():
                basis[:, bone, axis, 3] = values[:, column] - joint.offset[axis]
        return basis

    def poses(self, basis: np.ndarray) -> Poses:
        world = basis.copy()
        for bone in self.body:
            joint = self.file.joints[bone]
            world[:, bone, :3, 3] += joint.offset
            world[:, bone] = (world[:, joint.parent] if joint.parent >= 0 else self.upright) @ world[:, bone]
        return Poses(world, basis)

    def write(self, values: np.ndarray, known: np.ndarray, basis: np.ndarray, posing: Posing) -> None:
        """Put the body's new channels into the unknown rows of `values`."""
        for bone in self.body:
            joint = self.file.joints[bone]
            location = posing.location if bone == posing.mover else basis[:, bone, :3, 3]
            for axis, column in joint.columns_of("position").items():
                values[~known, column] = location[~known, axis] + joint.offset[axis]
            angles = rot.to_euler(posing.rotations.get(bone, basis[:, bone, :3, :3]), joint.order)
            turned = joint.columns_of("rotation")
            axes, columns = list(turned), list(turned.values())
            for start, stop in runs(~known):
                span = angles[start - 1 : stop].copy()
                span[0, axes] = np.radians(values[start - 1, columns])
                sign, offset = respell(span, joint.order)
                values[start:stop, columns] = np.degrees(sign * span + offset)[1:, axes]


def _known_frames(count: int, gaps: Sequence[tuple[int, int]]) -> np.ndarray:
    known = np.ones(count, bool)
    for first, last in gaps:
        if first < 0 or last >= count or last - first < 2:
            raise MotionFillError(
                f"Cannot fill {first}:{last}. Name two key frames from 0 to {count - 1}, with a frame between them."
            )
        known[first + 1 : last] = False
    if not gaps or not known[np.ravel(gaps)].all():
        raise MotionFillError("Name one or more gaps that do not overlap. They may share a key frame.")
    return known


def fill_bvh(
    source: Path | str,
    output: Path | str,
    gaps: Sequence[tuple[int, int]],
    candidates: int = 1,
    seed: int = 0,
    variety: float = 1.0,
    prior: Prior | None = None,
) -> Filled:
    """Generate the frames between each (first, last) pair of key frames, counted from 0.

    Candidate 0 goes to `output`, and the others beside it as NAME_1.bvh and so on.
    """
    source, output = Path(source), Path(output)
    file = bvh.load(source)
    known = _known_frames(len(file.values), gaps)
    context = max(round(CONTEXT_SECONDS * file.fps), 2)
    stretches = runs(np.convolve(~known, np.ones(2 * context + 1))[context:-context] > 0)
    check_size(np.diff(stretches).max(), file.fps, candidates)
    paths = [output, *(output.with_stem(f"{output.stem}_{index}") for index in range(1, candidates))]
    if any(path.exists() and path.samefile(source) for path in paths):
        raise MotionFillError(f"The output would overwrite {source}. Choose another name.")

    character = Character(file)
    keys = np.flatnonzero(known)[floor_samples(known.sum())]
    key_poses = character.poses(character.basis(file.values[keys]))
    binding = bind(character.rig, character.mapping, key_poses)
    planted = planted_height(binding.to_motion(key_poses), keys / file.fps, binding.clearance)
    prior = prior or load_prior()

    results, warnings = [file.values.copy() for _ in paths], []
    for start, stop in stretches:
        given = known[start:stop]
        before, after, share = neighbours(given)
        ends = character.basis(file.values[start:stop])
        basis = ends[before] + share[:, None, None, None] * (ends[after] - ends[before])
        basis[..., :3, :3] = rot.slerp(ends[before, :, :3, :3], ends[after, :, :3, :3], share[:, None])
        guide = character.poses(basis)
        blank = binding.to_motion(guide)
        frames, heading = np.arange(start, stop, dtype=float), guess_heading(blank, given, file.fps)
        request = FillRequest.from_poses(frames, file.fps, blank, given, heading, planted)
        result = fill(prior, replace(request, candidates=candidates, seed=seed, variety=variety))
        warnings += result.warnings
        for values, motion in zip(results, result.candidates, strict=True):
            character.write(values[start:stop], given, basis, binding.to_posing(motion, guide))
    output.parent.mkdir(parents=True, exist_ok=True)
    for path, values in zip(paths, results, strict=True):
        file.save(path, values)
    return Filled(paths, warnings)
