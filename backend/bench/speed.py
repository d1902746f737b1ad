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

import numpy as np
import torch

from motionfill import demo
from motionfill.bench.capture import blanked_request
from motionfill.blender import run_in_blender
from motionfill.body import Body
from motionfill.bvh_fill import fill_bvh
from motionfill.direction import conditions
from motionfill.model.network import Prior
from motionfill.samplers.diffusion import Diffusion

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
    yield ["1 x 2 s, sampled in 1,000 steps", "8", "", thousand_steps(prior), ""]


@torch.inference_mode()
def thousand_steps(prior: Prior) -> float:
    """Seconds for the same network to draw 8 samples of a 2 s gap on a classic schedule, with nothing else done."""
    motion, known = demo.blocking({0: (demo.STAND, (0, 0), 0), GAP: (demo.STAND, (0, -1.5), 0)})
    keys = conditions(blanked_request(motion, known), Body(motion.offsets)).to(prior.mean.device)
    sampler = Diffusion(prior, keys, np.random.default_rng(0), None)
    sampler.levels = torch.linspace(1, 0, 1001).tolist()
    return _times(lambda: sampler.draw(8).motion.cpu(), 1)[0]
