"""The operators. From the UI, Fill Gap runs in the background; from a script, it blocks and raises on failure."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, field

import bpy
from bpy.props import EnumProperty, FloatProperty, IntProperty

from . import armature, preview, settings
from .connection import backend
from .gap import Gap, fingerprint, read_gap
from .shared.errors import MotionFillError
from .shared.jobs import FillResult


@dataclass(frozen=True)
class Offer:
    """The candidates of the latest fill. Only the one on show is saved with the file."""

    gap: Gap
    result: FillResult
    token: str = field(default_factory=preview.new_token)

    def show(self, obj: bpy.types.Object, index: int) -> None:
        candidates = self.result.candidates
        preview.show(obj, self.gap.edits(candidates[index]), self.token, index, len(candidates))


_latest: dict[int, Offer] = {}  # by the armature's session_uid


def offer_for(obj: bpy.types.Object) -> Offer | None:
    record, offer = preview.record(obj), _latest.get(obj.session_uid)
    return offer if record and offer and offer.token == record["token"] else None


def _reporting(method: Callable[..., set[str]]) -> Callable[..., set[str]]:
    """Turn our errors into a report, which Blender shows in the UI and raises in a script."""

    @functools.wraps(method)
    def reporting(self: bpy.types.Operator, context: bpy.types.Context) -> set[str]:
        try:
            return method(self, context)
        except MotionFillError as error:
            self.report({"ERROR"}, str(error))
            return {"CANCELLED"}

    return reporting


def _redraw(context: bpy.types.Context) -> None:
    for window in context.window_manager.windows:
        for area in window.screen.areas:
            area.tag_redraw()


class FillGap(bpy.types.Operator):
    """Generate motion between the selected keys, or between the key poses around the playhead"""

    bl_idname = "motionfill.fill_gap"
    bl_label = "Fill Gap"
    bl_options = {"UNDO"}

    frame_start: IntProperty(name="Start", description="The first key pose", options={"SKIP_SAVE"})
    frame_end: IntProperty(name="End", description="The last key pose", options={"SKIP_SAVE"})
    candidates: IntProperty(**settings.CANDIDATES, options={"SKIP_SAVE"})
    sampler: EnumProperty(name="Sampler", items=[("DIFFUSION", "Diffusion", "The masked-motion diffusion model")])
    variety: FloatProperty(**settings.VARIETY, options={"SKIP_SAVE"})
    seed: IntProperty(**settings.SEED, options={"SKIP_SAVE"})

    @_reporting
    def _begin(self, context: bpy.types.Context) -> set[str]:
        obj = armature.active(context)
        start = self.frame_start if self.properties.is_property_set("frame_start") else None
        end = self.frame_end if self.properties.is_property_set("frame_end") else None
        with preview.set_aside(obj):
            self._gap = read_gap(obj, start, end, self.candidates, self.seed, self.variety)
        backend.submit(self._gap.request)
        self._target, self._fingerprint = obj.session_uid, fingerprint(obj)
        return {"RUNNING_MODAL"}

    @_reporting
    def _advance(self, context: bpy.types.Context) -> set[str]:
        if backend.request is not self._gap.request:
            return {"CANCELLED"}
        if not (result := backend.poll(self._wait)):
            return {"RUNNING_MODAL"}
        obj = next((obj for obj in bpy.data.objects if obj.session_uid == self._target), None)
        if not obj or fingerprint(obj) != self._fingerprint:
            raise MotionFillError("The armature or its keys changed during the fill. Click Fill Gap again.")
        offer = Offer(self._gap, result)
        offer.show(obj, 0)
        _latest.clear()
        _latest[self._target] = offer
        obj.motionfill.show_found_floor(self._gap.floor)
        for warning in result.warnings:
            self.report({"WARNING"}, warning)
        return {"FINISHED"}

    def execute(self, context: bpy.types.Context) -> set[str]:
        self._wait, self._timer = 0.02, None
        if "CANCELLED" in (state := self._begin(context)):
            return state
        try:
            while "RUNNING_MODAL" in state:
                state = self._advance(context)
        finally:
            self.cancel(context)
        return state

    def invoke(self, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        if "RUNNING_MODAL" in (state := self._begin(context)):
            self._wait, self._timer = 0, context.window_manager.event_timer_add(0.02, window=context.window)
            context.window_manager.modal_handler_add(self)
            self._shown: float | None = -1
        return state

    def modal(self, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        state = {"CANCELLED"}
        try:
            if event.type != "ESC":
                state = self._advance(context) if event.type == "TIMER" else {"RUNNING_MODAL"}
        finally:
            if "RUNNING_MODAL" not in state:
                self.cancel(context)
        if self._shown != backend.progress:
            self._shown = backend.progress
            _redraw(context)
        return {"PASS_THROUGH"} if "RUNNING_MODAL" in state else state

    def cancel(self, context: bpy.types.Context) -> None:
        """Also called by Blender when it loads a file or closes the window."""
        if backend.request is self._gap.request:
            backend.cancel()
        if self._timer:
            context.window_manager.event_timer_remove(self._timer)
        _redraw(context)


class Cancel(bpy.types.Operator):
    """Stop the fill and leave the action as it is"""

    bl_idname = "motionfill.cancel"
    bl_label = "Cancel"

    def execute(self, context: bpy.types.Context) -> set[str]:
        backend.cancel()
        return {"FINISHED"}


class Choose(bpy.types.Operator):
    """Preview another candidate"""

    bl_idname = "motionfill.choose"
    bl_label = "Choose Candidate"
    bl_options = {"UNDO"}

    index: IntProperty(name="Index", description="0 is the most likely motion")

    @_reporting
    def execute(self, context: bpy.types.Context) -> set[str]:
        obj = armature.active(context)
        if not (offer := offer_for(obj)):
            raise MotionFillError("There are no candidates for this armature. Click Fill Gap first.")
        if not 0 <= self.index < len(offer.result.candidates):
            raise MotionFillError(
                f"There is no candidate {self.index}. Choose 0 to {len(offer.result.candidates) - 1}."
            )
        offer.show(obj, self.index)
        return {"FINISHED"}


class Accept(bpy.types.Operator):
    """Keep the previewed motion"""

    bl_idname = "motionfill.accept"
    bl_label = "Accept"
    bl_options = {"UNDO"}

    @_reporting
    def execute(self, context: bpy.types.Context) -> set[str]:
        preview.accept(armature.active(context))
        return {"FINISHED"}


class Discard(bpy.types.Operator):
    """Take the previewed motion out again. Keys that you set meanwhile stay"""

    bl_idname = "motionfill.discard"
    bl_label = "Discard"
    bl_options = {"UNDO"}

    @_reporting
    def execute(self, context: bpy.types.Context) -> set[str]:
        preview.discard(armature.active(context))
        return {"FINISHED"}


CLASSES = (FillGap, Cancel, Choose, Accept, Discard)
