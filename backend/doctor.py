"""`motionfill doctor`: what is installed, what it runs on, and whether each model works."""

import platform
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from pathlib import Path

import numpy as np
import torch
import zmq

from motionfill import demo
from motionfill.bench import capture, cleanup, metrics
from motionfill.cleanup.clean import clean
from motionfill.fill import fill
from motionfill.group.encoder import find_folder
from motionfill.group.perform import perform
from motionfill.model.devices import best_device, gpu_trouble
from motionfill.model.models import shipped_pair
from motionfill.model.weights import load_prior
from motionfill.shared import messages, skeleton
from motionfill.shared.cleaning import CleanRequest
from motionfill.shared.errors import MotionFillError
from motionfill.shared.grouping import GroupRequest
from motionfill.shared.interactions import NAMES
from motionfill.shared.jobs import SAMPLERS
from motionfill.shared.skeleton import Motion


def facts() -> Iterator[str]:
    yield f"MotionFill {version('motionfill')}, protocol {messages.VERSION}"
    yield f"Python {platform.python_version()} on {platform.system()} {platform.machine()}"
    libraries = ", ".join(f"{name} {version(name)}" for name in ("numpy", "scipy", "pyzmq"))
    yield f"torch {torch.__version__}, {libraries}" + ", with CURVE" * zmq.has("curve")
    name = torch.cuda.get_device_name() if best_device().type == "cuda" else f"{torch.get_num_threads()} threads"
    yield f"Device: {best_device().type.upper()} ({name})" + (
        f". The GPU is not used: {gpu_trouble()}" if gpu_trouble() else ""
    )
    yield f"Sentence encoder: {find_folder('', False) or 'not fetched yet'}"


def _walk(weights: Path | None, sampler: str = SAMPLERS[0]) -> Motion:
    motion, known = demo.blocking({0: (demo.STAND, (0, 0), 0), 70: (demo.STAND, (0, -1.5), 0)})
    return fill(load_prior(weights), replace(capture.blanked_request(motion, known), sampler=sampler)).candidates[0]


def _steps(motion: Motion) -> bool:
    """Whether the feet take turns, where an interpolation would move both."""
    speeds = np.linalg.norm(np.diff(motion.positions()[:, skeleton.BALLS], axis=0), axis=-1) * skeleton.FPS
    return bool(np.median(speeds.min(1)) < 0.15 and speeds.max() > 1)


def _fills(weights: Path | None, sampler: str) -> bool:
    return _steps(_walk(weights, sampler))


def _cleans(weights: Path | None) -> bool:
    noisy = cleanup.plain_jitter(_walk(weights), np.random.default_rng(0))
    request = CleanRequest(skeleton.FPS, noisy, np.zeros((len(noisy), skeleton.COUNT + 1), bool), skeleton.BALL_HEIGHT)
    cleaned, every = clean(load_prior(weights), request).motion, np.ones(len(noisy), bool)
    return bool(metrics.jerk(cleaned.positions(), every).mean() < 0.2 * metrics.jerk(noisy.positions(), every).mean())


def _groups(weights: Path | None) -> bool:
    pivot = _walk(weights)
    request = GroupRequest.free(skeleton.FPS, pivot, NAMES.index("follows them"), pivot, 0, skeleton.BALL_HEIGHT)
    return _steps(perform(shipped_pair(best_device()), request).candidates[0])


def self_test(weights: Path | None) -> Iterator[tuple[str, bool]]:
    checks: dict[str, Callable[[], bool]] = {f"Fill Gap, {name}": partial(_fills, weights, name) for name in SAMPLERS}
    for name, check in (
        checks | {"Cleanup": partial(_cleans, weights), "Add Character": partial(_groups, weights)}
    ).items():
        began = time.perf_counter()
        try:
            fault = "" if check() else "The motion is wrong. Reinstall the backend."
        except (MotionFillError, RuntimeError) as error:
            fault = str(error)
        yield f"{name}: " + (f"FAILED. {fault}" if fault else f"ok, {time.perf_counter() - began:.2f} s"), not fault
