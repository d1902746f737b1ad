"""Fill Gap: keys → the prior's channels → samples → polish → the request's own frames and units."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import torch

from motionfill import sampler, windowing
from motionfill.body import Body
from motionfill.model import features as ft
from motionfill.model.conditions import Conditions
from motionfill.model.network import Prior
from motionfill.polish.feet import plant_feet
from motionfill.polish.keys import honour_partial_keys, round_corners
from motionfill.shared import skeleton
from motionfill.shared.errors import MotionFillError
from motionfill.shared.jobs import FillRequest, FillResult
from motionfill.timeline import resample, runs, to_model_rate
from motionfill.variety import most_varied

TOP_SPEED = 6.0  # m/s at the canonical size: about an ordinary adult's sprint


def _distance_warnings(request: FillRequest, size: float) -> list[str]:
    warnings = []
    for start, stop in runs(~request.known):
        first, last = request.frames[[start - 1, stop]]
        distance = np.linalg.norm((request.motion.root[stop] - request.motion.root[start - 1])[:2]) / size
        if (needed := distance / TOP_SPEED * request.fps) > last - first:
            warnings.append(
                f"The keys at frames {first:g} and {last:g} are too far apart for {last - first:g} frames: "
                f"a sprint needs {math.ceil(needed)} frames. Allow more time, or move the poses closer."
            )
    return warnings


def conditions(request: FillRequest, body: Body) -> Conditions:
    values = body.encode(request.motion, request.heading)[None]
    known = np.column_stack([request.placed, request.keyed[:, skeleton.PELVIS], request.known])
    keys = Conditions.from_keys(
        values, torch.from_numpy(known)[None], torch.from_numpy(body.seen_offsets)[None].float()
    )
    keys.pinned[0, :, skeleton.PELVIS] = torch.from_numpy(request.placed & ~request.known)
    return replace(keys, pins=ft.world_positions(values))


@torch.inference_mode()
def fill(prior: Prior, request: FillRequest, progress: Callable[[float], None] = lambda _: None) -> FillResult:
    """`progress` is told the share done, and may raise to abandon the job."""
    request.check()
    size = skeleton.leg_length(request.motion.offsets) / skeleton.LEG_LENGTH
    origin = np.append(request.motion.root[0, :2], request.planted_height - skeleton.BALL_HEIGHT * size)
    centred = replace(request.motion, root=request.motion.root - origin).scaled(1 / size)
    job, places = to_model_rate(replace(request, motion=centred, planted_height=skeleton.BALL_HEIGHT))
    body = Body(centred.offsets)
    keys = conditions(job, body).to(prior.mean.device)

    samples = windowing.generate(keys, 1, partial(sampler.most_likely, prior), lambda share: progress(0.3 * share))
    if request.candidates > 1:
        draw = partial(sampler.draw, prior, generator=torch.Generator().manual_seed(request.seed))
        count = round((request.candidates - 1) * (1 + request.variety))
        samples = torch.cat([samples, windowing.generate(keys, count, draw, lambda share: progress(0.3 + 0.4 * share))])
        if len(samples) > request.candidates:
            samples = most_varied(samples, ~keys.known[0, :, 2], request.candidates)
    if not samples.isfinite().all():
        raise MotionFillError("The model could not make sense of these poses. Check their positions and scale.")

    candidates = []
    for index, sample in enumerate(samples.cpu().double().numpy()):
        progress(0.7 + 0.3 * index / len(samples))
        draft = body.decode(round_corners(sample[:, : ft.CHANNELS], job.known), sample[:, ft.CHANNELS :])
        motion = resample(plant_feet(honour_partial_keys(draft, job), job), job.frames, places).scaled(size)
        motion = replace(motion, offsets=request.motion.offsets, root=motion.root + origin)
        motion.root[request.known] = request.motion.root[request.known]
        motion.rotations[request.known] = request.motion.rotations[request.known]
        candidates.append(motion)
    return FillResult(candidates, _distance_warnings(request, size))
