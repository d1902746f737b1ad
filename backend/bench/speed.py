"""Time Fill Gap through each interface, on a walk blocked in code."""

import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from itertools import pairwise
from pathlib import Path

from motionfill import demo
from motionfill.blender import run_in_blender
from motionfill.bvh_fill import fill_bvh
from motionfill.model.network import Prior

GAP = 60  # frames
JOBS = [(1, 1), (1, 8), (10, 1), (10, 8)]  # spans, candidates


def _times(job: Callable[[], object], count: int) -> list[float]:
    times = []
    for _ in range(count):
        began = time.perf_counter()
        job()
        times.append(time.perf_counter() - began)
    return times


def measure(prior: Prior) -> Iterator[list[str | float]]:
    """Rows of seconds through the operator, Python and the command. Each is a median of five after a warm-up."""
    keys = {span * GAP: (demo.STAND, (0.0, -1.5 * span), 0.0) for span in range(JOBS[-1][0] + 1)}
    jobs = [(list(keys)[: spans + 1], candidates) for spans, candidates in JOBS]
    with tempfile.TemporaryDirectory() as folder:
        source, output = Path(folder) / "in.bvh", Path(folder) / "out.bvh"
        source.write_text(demo.bvh_text(demo.blocking(keys)[0]), "utf-8")
        operator = run_in_blender("bench", timed=str(source), jobs=jobs) if find_spec("bpy") else None
        for index, (frames, candidates) in enumerate(jobs):
            gaps = list(pairwise(frames))
            command = [sys.executable, "-m", "motionfill", "fill", source, "-o", output, f"--candidates={candidates}"]
            command += [f"--gap={first}:{last}" for first, last in gaps]
            yield [
                f"{len(gaps)} x 2 s",
                str(candidates),
                statistics.median(operator[index][1:]) if operator else "needs bpy",
                statistics.median(_times(partial(fill_bvh, source, output, gaps, candidates, prior=prior), 6)[1:]),
                statistics.median(_times(partial(subprocess.run, command, check=True, capture_output=True), 5)),
            ]
        if operator:
            yield ["1 x 2 s, starting the backend", "1", operator[0][0], "", ""]
