"""The humanoid in a BVH file: from its channels to canonical motion, and back."""

from pathlib import Path

import numpy as np

from motionfill import amass, bvh
from motionfill.shared import rotations as rot
from motionfill.shared.binding import Binding, bind, posed_bones
from motionfill.shared.channels import respell
from motionfill.shared.errors import MotionFillError
from motionfill.shared.floor import floor_samples
from motionfill.shared.hidden import usual_pose
from motionfill.shared.mapping import MAX_BONES, map_rig
from motionfill.shared.rig import Poses, Posing
from motionfill.shared.skeleton import Motion
from motionfill.shared.spans import runs

CHUNK = 2048  # frames whose matrices are held at once


def load_take(path: Path, body_model: Path | None = None) -> bvh.Bvh:
    return amass.load(path, body_model) if path.suffix.lower() == ".npz" else bvh.load(path)


def list_files(folder: Path, body_model: Path | None, leaving: Path | None = None) -> list[Path]:
    """The takes in a tree, but for those under `leaving`. With a body model, .npz files count too."""
    suffixes = (".bvh", ".npz")[: 1 + bool(body_model)]
    skipped = [path.resolve() for path in (leaving, body_model) if path]
    inputs = (
        path
        for path in folder.rglob("*")
        if path.suffix.lower() in suffixes and path.is_file() and not path.name.startswith("._")
    )
    if not (found := sorted(path for path in inputs if not any(map(path.resolve().is_relative_to, skipped)))):
        raise MotionFillError(f"{folder} holds no {' or '.join(suffixes)} file. Name a folder that does.")
    return found


def check_output(source: Path, output: Path) -> None:
    if output.exists() and output.samefile(source):
        raise MotionFillError(f"The output would overwrite {source}. Choose another name.")
    if (source.suffix.lower() == ".npz") != (output.suffix.lower() == ".npz"):
        raise MotionFillError(f"A take is written in its own format. End {output.name} in {source.suffix}.")


class Character:
    def __init__(self, file: bvh.Bvh) -> None:
        self.file, self.rig = file, file.rig()
        self.upright, self.body = np.eye(4), list(range(len(file.joints)))
        try:
            self.mapping = map_rig(self.rig)
        except MotionFillError:
            if len(self.body) > MAX_BONES or not len(file.values):
                raise
            # With no upright rest pose to say which way is up, it is Y, as the format has it.
            self.upright[:3, :3] = rot.about_axis(0, np.pi / 2)
            world = self.poses(self.basis(file.values[floor_samples(len(file.values))])).world
            self.rig = usual_pose(self.rig, world)
            self.mapping = map_rig(self.rig)
        self.upright[:3, :3] = rot.between(self.mapping.facing[:, 2], np.array([0.0, 0, 1])) @ self.upright[:3, :3]
        self.followers, self.mover = posed_bones(self.rig, self.mapping)
        self.body = sorted({link for bone in self.followers for link in self.rig.lineage(bone)})
        for joint in (file.joints[bone] for bone in self.followers):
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

    def bound(self, values: np.ndarray) -> Binding:
        return bind(self.rig, self.mapping, self.poses(self.basis(values[floor_samples(len(values))])))

    def motion(self, binding: Binding, values: np.ndarray) -> Motion:
        parts = np.split(values, range(CHUNK, len(values), CHUNK))
        return Motion.joined([binding.to_motion(self.poses(self.basis(part))) for part in parts])

    def posed(self, binding: Binding, motion: Motion, values: np.ndarray) -> np.ndarray:
        """`values`, with the body doing `motion` in every frame."""
        values = np.vstack([values[:1], values])  # each chunk is spelled on from the row before it
        for start in range(0, len(motion), CHUNK):
            part = values[start : start + CHUNK + 1]
            rows = np.arange(start - 1, min(start + CHUNK, len(motion))).clip(0)
            basis = self.basis(part)
            posing = binding.to_posing(motion[rows], self.poses(basis), self.followers, self.mover)
            self.write(part, np.arange(len(part)) == 0, basis, posing)
        return values[1:]


def read_motion(path: Path) -> Motion:
    """A BVH file's motion, in its own unit, Z up."""
    character = Character(bvh.load(path))
    return character.motion(character.bound(character.file.values), character.file.values)
