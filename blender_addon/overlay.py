"""Trails and ghost poses of the candidates, in the viewport."""

import colorsys
from collections.abc import Iterator
from dataclasses import replace

import bpy
import numpy as np

from . import showing
from .offer import Offer
from .shared import figure, skeleton

_TRAILED = [skeleton.PELVIS, *skeleton.WRISTS, *skeleton.BALLS]
_handlers: list[object] = []
Lines = tuple[np.ndarray, tuple[float, ...], float]  # both ends of each (N, 2, 3), colour and width


def colour(index: int) -> tuple[float, float, float]:
    return colorsys.hsv_to_rgb((0.08 + 0.382 * index) % 1, 0.65, 1)


def lines(offer: Offer, frame: float, span: int, trails: bool, ghosts: bool) -> Iterator[Lines]:
    """The picked candidate trails its pelvis, hands and feet. The others trail the pelvis, and show as ghosts."""
    gap = offer.gap
    for slot in offer.slots if span < 0 else offer.slots[span : span + 1]:
        frames = gap.request.frames[slot.span.rows]
        for index, option in enumerate(slot.options):
            motion, picked = (
                replace(option.motion, root=option.motion.root - gap.drift[slot.span.rows]),
                index == slot.pick,
            )
            if trails and (picked or span >= 0 or frames[0] <= frame <= frames[-1]):
                points = motion.positions()[:, _TRAILED if picked else _TRAILED[:1]] * gap.mirror
                yield (
                    np.stack([points[:-1], points[1:]], 2).reshape(-1, 2, 3),
                    (*colour(index), 0.5 + 0.5 * picked),
                    1.5 + picked,
                )
            if ghosts and not picked and frames[0] < frame < frames[-1]:
                yield (
                    figure.segments(motion[[int(abs(frames - frame).argmin())]])[0] * gap.mirror,
                    (*colour(index), 0.55),
                    2.5,
                )


def _draw() -> None:
    import gpu
    from gpu_extras.batch import batch_for_shader

    context, settings = bpy.context, bpy.context.scene.motionfill
    if not context.space_data.overlay.show_overlays or not (
        offer := showing.offer_for(context.view_layer.objects.active)
    ):
        return
    shader = gpu.shader.from_builtin("POLYLINE_UNIFORM_COLOR")
    gpu.state.blend_set("ALPHA")
    shader.uniform_float("viewportSize", gpu.state.viewport_get()[2:])
    span = context.window_manager.motionfill_span
    for ends, rgba, width in lines(offer, context.scene.frame_current_final, span, settings.trails, settings.ghosts):
        shader.uniform_float("color", rgba)
        shader.uniform_float("lineWidth", width * context.preferences.system.ui_scale)
        batch_for_shader(shader, "LINES", {"pos": ends.reshape(-1, 3).astype(np.float32)}).draw(shader)
    gpu.state.blend_set("NONE")


def register() -> None:
    _handlers.append(bpy.types.SpaceView3D.draw_handler_add(_draw, (), "WINDOW", "POST_VIEW"))


def unregister() -> None:
    bpy.types.SpaceView3D.draw_handler_remove(_handlers.pop(), "WINDOW")
