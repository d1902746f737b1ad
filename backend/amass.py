"""SMPL-X and SMPL+H takes, as AMASS saves them in .npz. They pass through the rest as BVH takes do.

Their bones come from the user's own body model, through the optional smplx package.
"""

import pickle
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import torch

from motionfill.bvh import MAX_BYTES, Bvh, Joint
from motionfill.shared import capsules, skeleton
from motionfill.shared import rotations as rot
from motionfill.shared.errors import MotionFillError

_Z_UP = rot.about_axis(0, np.pi / 2)  # the body model stands along Y
_BODY = 3 * skeleton.COUNT
_ORDER = "ZXY"


@dataclass(frozen=True)
class Amass(Bvh):
    arrays: Mapping[str, np.ndarray]  # all that the file held
    pelvis: np.ndarray  # (3,) at rest, which `trans` leaves out
    world: np.ndarray  # (3, 3) from the file's axes to Z up
    radii: np.ndarray  # (64,) of the body's anchors, at the canonical size

    def save(self, path: Path, values: np.ndarray) -> None:
        arrays, rows = {name: array.copy() for name, array in self.arrays.items()}, (values != self.values).any(1)
        local = rot.from_euler(np.radians(values[rows, 3:]).reshape(-1, skeleton.COUNT, 3), _ORDER) @ _Z_UP
        local[:, 0], local[:, 1:] = self.world.T @ local[:, 0], _Z_UP.T @ local[:, 1:]
        poses = rot.to_rotvec(local).reshape(-1, _BODY)
        arrays["trans"][rows] = values[rows, :3] @ self.world - self.pelvis
        for name, part in (("poses", poses), ("root_orient", poses[:, :3]), ("pose_body", poses[:, 3:])):
            if name in arrays:
                arrays[name][rows, : part.shape[1]] = part
        with path.open("wb") as file:
            np.savez(file, **arrays)


@cache
def _body(model: Path, gender: str, betas: tuple[float, ...]) -> tuple[np.ndarray, np.ndarray]:
    """The joints (22, 3) of a shape at rest, and its mesh's vertices."""
    try:
        import smplx
    except ImportError as error:
        raise MotionFillError(
            "Reading .npz takes needs the smplx package. Install MotionFill's 'smplx' extra."
        ) from error
    names = (f"{folder}SMPLX_{name}.npz" for name in (gender.upper(), "NEUTRAL") for folder in ("", "smplx/"))
    file = next((model / name for name in names if (model / name).is_file()), model)
    try:
        body = smplx.SMPLXLayer(str(file), num_betas=len(betas))
        with torch.no_grad():
            rest = body(betas=torch.tensor([betas[: body.num_betas]]))
    except (
        OSError,
        AssertionError,
        AttributeError,
        LookupError,
        ValueError,
        RuntimeError,
        pickle.PickleError,
    ) as error:
        raise MotionFillError(
            f"{model} is not an SMPL-X body model ({error}). Name SMPLX_NEUTRAL.npz, or its folder."
        ) from error
    return rest.joints[0, : skeleton.COUNT].double().numpy(), rest.vertices[0].double().numpy()


def _anchors(joints: np.ndarray, vertices: np.ndarray) -> np.ndarray:
    """Each sphere's radius is how far the skin that is nearest to it lies, on the whole."""
    scale = skeleton.LEG_LENGTH / skeleton.leg_length(joints - joints[skeleton.CARRIERS])
    apart = scale * np.linalg.norm(vertices[:, None] - capsules.MIX @ joints, axis=-1)
    owners = (apart - capsules.RADII).argmin(1)
    found = [
        np.median(apart[owners == row, row]) if (owners == row).any() else usual
        for row, usual in enumerate(capsules.RADII)
    ]
    return np.clip(found, capsules.RADII / 2, np.minimum(2 * capsules.RADII, 0.16))


def _read(path: Path) -> tuple[dict[str, np.ndarray], np.ndarray, float]:
    """Its arrays, the body's rotation vectors (T, 66), and the frame rate."""
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > MAX_BYTES:
                raise MotionFillError(f"{path} unpacks to over {MAX_BYTES >> 20} MiB. Split it into shorter takes.")
        with np.load(path) as file:
            # AMASS pickles its notes on markers. A pickle can run code, so those are left out.
            arrays = {name: file[name] for name in file if not name.startswith(("markers_", "labels", "latent_"))}
        poses = (
            arrays["poses"][:, :_BODY] if "poses" in arrays else np.hstack([arrays["root_orient"], arrays["pose_body"]])
        )
        fps = float(arrays["mocap_frame_rate" if "mocap_frame_rate" in arrays else "mocap_framerate"])
        parts = poses, arrays["trans"], arrays["betas"], fps
        if (
            poses.shape[1:] != (_BODY,)
            or arrays["trans"].shape != (len(poses), 3)
            or not len(poses)
            or fps <= 0
            or not all(np.isfinite(part).all() for part in parts)
        ):
            raise ValueError("its poses, trans and frame rate do not fit together")
    except (zipfile.BadZipFile, LookupError, ValueError, TypeError) as error:
        raise MotionFillError(
            f"{path} is not an AMASS take ({error}). It needs poses, trans, betas and mocap_frame_rate."
        ) from error
    return arrays, poses.astype(float), fps


def load(path: Path, model: Path | None) -> Amass:
    if not model:
        raise MotionFillError(f"{path} needs the body model that it was made for. Name it with --body-model.")
    arrays, poses, fps = _read(path)
    gender = next((name for name in ("female", "male") if name in str(arrays.get("gender")).lower()), "neutral")
    rest, vertices = _body(model, gender, tuple(np.atleast_2d(arrays["betas"])[0].tolist()))
    local = rot.from_rotvec(poses.reshape(len(poses), -1, 3))
    up = local[:, 0, :, 1].mean(0)  # AMASS has Z up, and tools for video have Y up or down
    world = np.eye(3) if up[2] > abs(up[1]) - 0.3 else rot.about_axis(0, np.sign(up[1]) * np.pi / 2)
    local[:, 0], local[:, 1:] = world @ local[:, 0], _Z_UP @ local[:, 1:]
    angles = np.degrees(rot.to_euler(local @ _Z_UP.T, _ORDER)).reshape(len(poses), -1)
    joints = [
        Joint(
            name,
            parent,
            _Z_UP @ (rest[joint] - rest[max(parent, 0)]),
            columns={f"{axis.lower()}rotation": 3 + 3 * joint + "XYZ".index(axis) for axis in _ORDER[::-1]},
        )
        for joint, (name, parent) in enumerate(zip(skeleton.JOINTS, skeleton.PARENTS, strict=True))
    ]
    joints[0].columns |= {f"{axis}position": column for column, axis in enumerate("xyz")}
    values = np.hstack([(arrays["trans"] + rest[0]) @ world.T, angles])
    return Amass([], [], joints, fps, values, arrays, rest[0], world, _anchors(rest, vertices))
