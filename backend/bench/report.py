"""The benchmark's tables, as Markdown."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from motionfill.bench import capture, speed
from motionfill.blender import run_in_blender
from motionfill.model.network import Prior
from motionfill.shared.errors import MotionFillError
from motionfill.takes import list_takes

_BESIDE_CAPTURE = {"skating": 3, "slide": 1, "floating": 3, "jerk": 0, "pop": 2}  # metric: decimals


def _table(title: str, head: Sequence[str], rows: Iterable[Sequence[str | float]]) -> Iterator[str]:
    yield f"\n## {title}\n"
    for row in (head, ["---"] * len(head)):
        yield f"| {' | '.join(row)} |"
    for cells in rows:
        yield f"| {' | '.join(cell if isinstance(cell, str) else f'{cell:.3f}' for cell in cells)} |"


def _row(name: str, gap: str, found: dict[str, float]) -> list[str | float]:
    beside = [
        f"{found[metric]:.{places}f} ({found['capture ' + metric]:.{places}f})" if metric in found else ""
        for metric, places in _BESIDE_CAPTURE.items()
    ]
    return [name, gap, f"{found['error']:.2f}", found["error ratio"], *beside]


def on_capture(prior: Prior, data: Path, split: str, windows: int) -> Iterator[str]:
    takes = [take.load() for take in list_takes(data, split)]

    def rows() -> Iterator[list[str | float]]:
        for name in capture.SIDES:
            found = {}
            for gap in capture.TARGET_GAPS + capture.LONG_GAPS:
                found[gap] = capture.measure(prior, takes, capture.gap_case(name, gap), windows)
                yield _row(name, str(gap), found[gap])
            mean = {
                metric: float(np.mean([found[gap][metric] for gap in capture.TARGET_GAPS])) for metric in found[gap]
            }
            yield _row(f"**{name}**", "mean of 15, 30, 45", mean)
        yield _row("**one key every 20 frames**", "19", capture.measure(prior, takes, capture.BLOCKING, windows))

    head = ["known", "gap, frames", "error, cm", "error ratio", *_BESIDE_CAPTURE]
    return _table(f"The {split} split, with the capture's own figures in brackets", head, rows())


def on_bvh(folder: Path) -> Iterator[str]:
    paths = sorted(str(path.resolve()) for path in folder.iterdir() if path.suffix.lower() == ".bvh")
    if not paths:
        raise MotionFillError(f"{folder} holds no .bvh file. Name a folder that does.")
    rows = [
        [name, bezier, ours, ours / bezier] for name, (bezier, ours) in run_in_blender("bench", paths=paths).items()
    ]
    return _table(f"{len(paths)} BVH files through the operator", ["keys", "Bézier, cm", "Fill Gap, cm", "ratio"], rows)


def on_speed(prior: Prior) -> Iterator[str]:
    head = ["spans", "candidates", "operator", "Python", "command"]
    return _table(f"Seconds, on the {prior.mean.device.type.upper()}", head, speed.measure(prior))
