"""Cleanup on BVH files and folders of them, through the same mapping and binding as in Blender."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from motionfill import bvh
from motionfill.character import Character
from motionfill.cleanup.clean import clean
from motionfill.model.network import Prior
from motionfill.model.weights import load_prior
from motionfill.progress import Progress, part, unwatched
from motionfill.scene import files
from motionfill.shared import skeleton
from motionfill.shared.cleaning import CleanRequest, check_length, check_strength, light_filter, travel
from motionfill.shared.errors import MotionFillError
from motionfill.shared.spans import runs

JOURNAL = ".motionfill-clean.jsonl"  # in the output folder: a line for each finished file


@dataclass(frozen=True)
class Options:
    strength: float = 1.0
    in_place: bool = False  # take the travel out
    scene: Path | None = None
    scene_scale: float | None = None


@dataclass(frozen=True)
class Cleaned:
    figures: np.ndarray  # as in `CleanResult`
    repaired: list[tuple[int, int]]  # the first and last frame of each stretch, from 0
    contacts: np.ndarray  # (T, 2) bool
    seconds: float


def _filtered(character: Character, strength: float) -> np.ndarray:
    """The file's values, with the light filter on every channel that the body's cleanup does not write."""
    file, values = character.file, character.file.values.copy()
    for bone, joint in enumerate(file.joints):
        if bone != character.mover and (columns := list(joint.columns_of("position").values())):
            values[:, columns] = light_filter(values[:, columns], None, file.fps, strength)
        if bone not in character.followers and (columns := list(joint.columns_of("rotation").values())):
            angles = (
                np.radians(values[:, columns])
                if len(columns) == 3
                else np.unwrap(np.radians(values[:, columns]), axis=0)
            )
            values[:, columns] = np.degrees(
                light_filter(angles, joint.order if len(columns) == 3 else None, file.fps, strength)
            )
    return np.where(abs(values - file.values) < 1e-9, file.values, values)


def clean_bvh(
    source: Path | str,
    output: Path | str,
    options: Options | None = None,
    prior: Prior | None = None,
    progress: Progress = unwatched,
) -> Cleaned:
    source, output, options = Path(source), Path(output), options or Options()
    if output.exists() and output.samefile(source):
        raise MotionFillError(f"The output would overwrite {source}. Choose another name.")
    file = bvh.load(source)
    check_length(len(file.values))
    character = Character(file)
    binding = character.bound(file.values)
    motion = character.motion(binding, file.values)
    request = CleanRequest(
        file.fps, motion, np.zeros((len(motion), skeleton.COUNT + 1), bool), binding.clearance, options.strength
    )
    if options.scene:
        request = replace(
            request, scenery=files.beside_take(options.scene, options.scene_scale, binding.offsets, character.upright)
        )
    result = clean(prior or load_prior(), request, progress)
    motion = replace(result.motion, root=result.motion.root - options.in_place * travel(result.motion.root, file.fps))
    values = character.posed(binding, motion, _filtered(character, options.strength))
    output.parent.mkdir(parents=True, exist_ok=True)
    partial = output.with_name(output.name + ".partial")
    file.save(partial, values)
    partial.replace(output)
    return Cleaned(
        result.figures, [(a, b - 1) for a, b in runs(result.repaired).tolist()], result.contacts, len(motion) / file.fps
    )


def plan(source: Path, output: Path) -> list[tuple[Path, Path]]:
    """Each input with its output. A folder's tree is repeated under `output`."""
    if not source.is_dir():
        return [(source, output / source.name if output.is_dir() else output)]
    if source.resolve().is_relative_to(output.resolve()):
        raise MotionFillError(f"The output could overwrite files in {source}. Choose a folder that does not hold it.")
    inputs = (path for path in source.rglob("*") if path.suffix.lower() == ".bvh" and path.is_file())
    found = sorted(path for path in inputs if not path.resolve().is_relative_to(output.resolve()))
    if not found:
        raise MotionFillError(f"{source} holds no .bvh file. Name a folder that does.")
    return [(path, output / path.relative_to(source)) for path in found]


def _stamp(source: Path, output: Path, folder: Path, options: Options) -> str:
    """Changes when an output would no longer be what its input and the options give."""
    stats = [(path.stat().st_size, path.stat().st_mtime_ns) for path in (source, options.scene) if path]
    return json.dumps(
        [output.relative_to(folder).as_posix(), stats, options.strength, options.in_place, options.scene_scale]
    )


def clean_folder(
    source: Path | str,
    output: Path | str,
    options: Options | None = None,
    prior: Prior | None = None,
    progress: Progress = unwatched,
) -> Iterator[tuple[Path, Cleaned | MotionFillError | OSError | None]]:
    """Yields each input with its result, its error, or None if an earlier run finished it."""
    source, output, options = Path(source), Path(output), options or Options()
    check_strength(options.strength)
    pairs, journal, prior = plan(source, output), output / JOURNAL, prior or load_prior()
    lines = journal.read_text("utf-8").splitlines() if journal.is_file() else []
    latest = {line.partition('", [')[0]: line for line in lines}
    finished = set(latest.values())
    for index, (one, made) in enumerate(pairs):
        try:
            if (stamp := _stamp(one, made, output, options)) in finished and made.is_file():
                yield one, None
                continue
            cleaned = clean_bvh(one, made, options, prior, part(progress, index / len(pairs), 1 / len(pairs)))
            with journal.open("a", encoding="utf-8") as file:
                print(stamp, file=file)
            yield one, cleaned
        except (MotionFillError, OSError) as error:
            yield one, error
