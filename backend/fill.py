"""Fill Gap: keys → the prior's channels → samples → polish → the request's own frames and units."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from torch import Tensor

from motionfill import route, windowing
from motionfill.alternatives import Chooser, alternatives, choose
from motionfill.body import Body
from motionfill.model import cues
from motionfill.model import features as ft
from motionfill.model.conditions import Conditions
from motionfill.model.models import network_for, shipped_classifier
from motionfill.model.network import Prior
from motionfill.polish.feet import plant_feet
from motionfill.polish.keys import honour_partial_keys, pin_hands, round_corners
from motionfill.samplers.likeliest import most_likely
from motionfill.shared import skeleton
from motionfill.shared.errors import MotionFillError
from motionfill.shared.jobs import FillRequest, FillResult
from motionfill.shared.skeleton import Motion
from motionfill.shared.spans import runs
from motionfill.timeline import resample, to_model_rate

PIN_MISS = 0.03  # m at the canonical size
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


def _pin_warnings(request: FillRequest, motion: Motion, size: float) -> list[str]:
    missed = request.pinned & (np.linalg.norm(motion.positions() - request.pins, axis=-1) > PIN_MISS * size)
    return [
        f"The {skeleton.JOINTS[joint]} cannot reach its pin from frame {frames[0]:g} to {frames[-1]:g}. "
        "Move the pin, or key the body nearer to it."
        for joint in np.flatnonzero(missed.any(0))
        for frames in [request.frames[missed[:, joint]]]
    ]


def _lead(keys: Conditions, way: route.Waypoints, stop: int) -> None:
    """Make the waypoints known, wherever the animator has not keyed the pelvis. `stop` is the key after the span."""
    values, known = keys.values[0], keys.known[0]
    for group, channels, wanted in ((0, ft.TRAVEL, way.places), (1, ft.YAW, way.headings)):
        if wanted is not None:
            free = ~known[way.rows, group].numpy()
            values[way.rows[free], channels] = torch.from_numpy(wanted.reshape(len(free), -1)[free]).float()
            known[way.rows[free], group] = True
    values[stop:, ft.YAW] += way.winding


def conditions(request: FillRequest, body: Body) -> Conditions:
    values = body.encode(request.motion, request.heading)[None]
    known = np.column_stack([request.placed, request.keyed[:, skeleton.PELVIS], request.known])
    keys = Conditions.from_keys(
        values, torch.from_numpy(known)[None], torch.from_numpy(body.seen_offsets)[None].float()
    )
    keys.pinned[0, :, skeleton.PELVIS] = torch.from_numpy(request.placed & ~request.known)
    for start, stop in runs(~request.known):
        if (action := int(request.hints[start])) >= 0:
            keys.hints[0, start:stop, action] = torch.from_numpy(cues.action_frames(action, stop - start))
        line = route.between(request.path, request, start - 1, stop) if len(request.path) > 1 else None
        if line is not None and (way := route.waypoints(line, request, start - 1, stop)):
            _lead(keys, way, stop)
    pins, pinned = ft.world_positions(values), torch.from_numpy(request.pinned & ~request.known[:, None])[None]
    pins[pinned] = torch.from_numpy(body.seen_pins(request.pins)).float()[None][pinned]
    return replace(keys, pins=pins, pinned=keys.pinned | pinned)


def _actions(samples: Tensor, request: FillRequest, places: np.ndarray) -> np.ndarray:
    classifier, found = shipped_classifier("classifier", samples.device), []
    for start, stop in runs(~request.known):
        first, last = places[[start - 1, stop]].round().astype(int)
        found.append(classifier(samples[:, np.linspace(first, last, max(last - first + 1, 3)).astype(int)]).argmax(1))
    return torch.stack(found, 1).cpu().numpy()


@torch.no_grad()
def fill(
    prior: Prior,
    request: FillRequest,
    progress: Callable[[float], None] = lambda _: None,
    early: Callable[[FillResult], None] = lambda _: None,
    chooser: Chooser = choose,
) -> FillResult:
    """`progress` is told the share done, and may raise to abandon the job. `early` gets the first of several."""
    request.check()
    size = skeleton.leg_length(request.motion.offsets) / skeleton.LEG_LENGTH
    origin = np.append(request.motion.root[0, :2], request.planted_height - skeleton.BALL_HEIGHT * size)
    centred = replace(request.motion, root=request.motion.root - origin).scaled(1 / size)
    directed = {"pins": (request.pins - origin) / size, "path": (request.path - origin[:2]) / size}
    job, places = to_model_rate(replace(request, motion=centred, planted_height=skeleton.BALL_HEIGHT, **directed))
    body, network = Body(centred.offsets), network_for(request.sampler, prior)
    keys = conditions(job, body).to(prior.mean.device)

    def finished(sample: Tensor) -> Motion:
        if not sample.isfinite().all():
            raise MotionFillError("The model could not make sense of these poses. Check their positions and scale.")
        features, contacts = np.split(sample.cpu().double().numpy(), [ft.CHANNELS], 1)
        draft = body.decode(round_corners(features, job.known), contacts)
        motion = resample(pin_hands(plant_feet(honour_partial_keys(draft, job), job), job), job.frames, places).scaled(
            size
        )
        motion = replace(motion, offsets=request.motion.offsets, root=motion.root + origin)
        motion.root[request.known] = request.motion.root[request.known]
        motion.rotations[request.known] = request.motion.rotations[request.known]
        return motion

    if request.like:
        samples, candidates = torch.cat([keys.values, ft.planted(keys.values)], -1), [request.motion]
    else:
        share = 1 if request.candidates == 1 else 0.2
        samples = windowing.generate(keys, partial(most_likely, network), lambda done: progress(share * done))
        candidates = [finished(samples[0])]
    warnings = _distance_warnings(request, size) + _pin_warnings(request, candidates[0], size)
    if request.candidates > 1:
        early(FillResult(candidates[:1], warnings, _actions(samples, request, places)))
        others = alternatives(network, keys, samples, job, lambda done: progress(0.2 + 0.65 * done), chooser)
        for index, sample in enumerate(others):
            progress(0.85 + 0.15 * index / len(others))
            candidates.append(finished(sample))
        samples = torch.cat([samples, others])
    return FillResult(candidates, warnings, _actions(samples, request, places))
