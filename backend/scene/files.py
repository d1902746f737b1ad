"""A set from a mesh file, in any format that trimesh reads."""

from pathlib import Path

import numpy as np

from motionfill.shared import rotations as rot
from motionfill.shared import skeleton
from motionfill.shared.errors import MotionFillError
from motionfill.shared.scenery import Mesh, Scenery

MAX_BYTES = 2**30
UNITS = np.array(
    [1, 3.281, 10, 39.37, 100, 1000]
)  # in a metre: metres, feet, decimetres, inches, centimetres, millimetres
TALLEST_GLTF = 40  # m; a taller one was written in the take's unit, against the format's rule


def load(path: Path) -> Scenery:
    """As the file has it."""
    import trimesh

    if path.stat().st_size > MAX_BYTES:
        raise MotionFillError(f"{path} is over the limit of {MAX_BYTES >> 20} MiB. Export a simpler mesh.")
    try:
        scene = trimesh.load_scene(path, process=False, skip_materials=True)
    except Exception as error:  # each of its readers fails in its own way
        raise MotionFillError(f"Cannot read {path} as a mesh ({error}). Export it as glTF, OBJ, PLY or STL.") from error
    solids = {name: found for name, found in scene.geometry.items() if len(getattr(found, "faces", ()))}
    placed = [scene.graph[node] for node in scene.graph.nodes_geometry if scene.graph[node][1] in solids]
    if not placed:
        raise MotionFillError(f"{path} holds no faces. Export the set's meshes to it.")
    meshes = tuple(
        Mesh(np.asarray(one.vertices, np.float32), np.asarray(one.faces, np.int32)) for one in solids.values()
    )
    for mesh in meshes:
        mesh.check()
    index = {name: place for place, name in enumerate(solids)}
    return Scenery(
        meshes, np.array([index[name] for _, name in placed], np.int32), np.stack([matrix for matrix, _ in placed])
    )


def unit_of(offsets: np.ndarray) -> float:
    """How many of a character's units are in a metre, if it is of about human size."""
    return float(UNITS[abs(np.log(UNITS * skeleton.LEG_LENGTH / skeleton.leg_length(offsets))).argmin()])


def beside_take(path: Path, scale: float | None, offsets: np.ndarray, upright: np.ndarray) -> Scenery:
    """In the Z-up frame of a take, whose bones are `offsets` and whose file is turned by `upright` (4, 4).

    `scale` is the take's units in one of the mesh's. By default they are the same, unless the mesh is then smaller
    than the character, or is glTF: those are in metres.
    """
    if scale is not None and not 0 < scale < np.inf:
        raise MotionFillError(f"The scene's scale is {scale:g}. Use a number above zero.")
    scenery, gltf, turn = load(path), path.suffix.lower() in (".glb", ".gltf"), upright.copy()
    bounds = np.array([(mesh.vertices.min(0), mesh.vertices.max(0)) for mesh in scenery.meshes])[scenery.which]
    extent = np.ptp(
        bounds @ rot.transpose(scenery.placements[:, :3, :3]) + scenery.placements[:, None, :3, 3], axis=(0, 1)
    )
    size = skeleton.size_of(offsets)
    if scale is None:
        in_metres = extent[1] < TALLEST_GLTF if gltf else extent.max() < 0.3 * size
        scale = unit_of(offsets) if in_metres else 1
    turn[:3, :3] = scale * (rot.about_axis(0, np.pi / 2) if gltf else upright[:3, :3])
    return Scenery(scenery.meshes, scenery.which, turn @ scenery.placements)
