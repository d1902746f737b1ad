"""The set, as meshes and their placements. A mesh is named by its content, so it is sent to the backend only once."""

import hashlib
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from .errors import MotionFillError
from .spans import runs

MAX_FACES = 5_000_000  # counting each placement
MAX_PLACEMENTS = 200_000
REACH = 8.0  # m at the canonical size, from the line between the keys, within which a way round is looked for
COLLIDING = 0.02  # m at the canonical size


def check_faces(count: int) -> None:
    if count > MAX_FACES:
        raise MotionFillError(
            f"The scene has over {MAX_FACES:,} faces near the action. Use simpler meshes as collision proxies."
        )


@dataclass(frozen=True)
class Mesh:
    vertices: np.ndarray  # (V, 3) float32
    triangles: np.ndarray  # (F, 3) int32

    @cached_property
    def key(self) -> str:
        digest = hashlib.sha256(str(len(self.vertices)).encode())
        for array in (self.vertices, self.triangles):
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()

    @property
    def weight(self) -> int:
        """What it takes to keep, counted in faces."""
        return len(self.triangles) + len(self.vertices) // 2 + 30

    def check(self) -> None:
        shaped = self.vertices.shape[1:] == self.triangles.shape[1:] == (3,) and self.triangles.dtype.kind == "i"
        if (
            not shaped
            or not len(self.triangles)
            or not 0 <= self.triangles.min() <= self.triangles.max() < len(self.vertices)
        ):
            raise MotionFillError("A mesh's faces do not fit its vertices. Export it again.")
        if not np.isfinite(self.vertices).all():
            raise MotionFillError("A mesh of the scene holds NaN or infinity. Repair it, or leave it out.")


@dataclass(frozen=True)
class Scenery:
    meshes: tuple[Mesh, ...] = ()
    which: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int32))  # (N,) the mesh of each placement
    placements: np.ndarray = field(default_factory=lambda: np.zeros((0, 4, 4)))  # (N, 4, 4)

    def __bool__(self) -> bool:
        return bool(len(self.which))

    def check(self) -> None:
        shaped = (
            self.which.ndim == 1 and self.placements.shape == (len(self.which), 4, 4) and self.which.dtype.kind == "i"
        )
        if not shaped or not np.isin(self.which, range(len(self.meshes))).all():
            raise MotionFillError("The scene's arrays do not fit together. See docs/architecture.md.")
        if not np.isfinite(self.placements).all():
            raise MotionFillError("An object of the scene has NaN in its transform. Reset it, or leave it out.")
        check_faces(int(np.array([len(mesh.triangles) for mesh in self.meshes], int)[self.which].sum()))


def collision_warnings(frames: np.ndarray, depths: np.ndarray) -> list[str]:
    """`depths` (T,) are how far a motion is inside something, or zero."""
    found = [f"{frames[a]:g}" + f" to {frames[b - 1]:g}" * (b - a > 1) for a, b in runs(depths > 0).tolist()]
    listed = ", ".join(found[:6]) + " and more" * (len(found) > 6)
    return [f"The body is inside something at frames {listed}. Try another candidate, or add a key there."] * bool(
        found
    )
