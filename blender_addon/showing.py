"""Play what is picked from an offer on the rig."""

from dataclasses import replace

import bpy
import numpy as np

from . import curves, preview
from .gap import Gap
from .offer import Offer, Slot
from .rigging import Guide, Posed
from .shared import skeleton
from .shared.errors import MotionFillError
from .shared.spans import runs
from .splice import Edit

ROOT_SMOOTHING = 0.15  # s; a root bone travels evenly, and the hips keep the sway
REMEMBERED = 12  # offers, for undo

_offers: dict[str, Offer] = {}  # by token


def offer_for(obj: bpy.types.Object) -> Offer | None:
    record = preview.record(obj)
    offer = _offers.get(record["token"]) if record else None
    return offer and offer.picking(record["picks"])


def _carried(gap: Gap, guide: Guide, root: np.ndarray) -> np.ndarray:
    """The carrier's values, for it to travel under the pelvis as it does in the key poses."""
    assert gap.carrier
    own = guide.poses.world[:, gap.rigging.rig.names.index(gap.carrier.bone), :3, 3]
    wanted, reach = own.copy(), max(round(2 * ROOT_SMOOTHING * gap.request.fps), 1)
    kernel = np.exp(-2 * np.linspace(-1, 1, 2 * reach + 1) ** 2)
    for start, stop in runs(~guide.known):
        rows, ends = slice(start - 1, stop + 1), [start - 1, stop]
        for axis in range(2):
            under = root[rows, axis] - np.interp(guide.frames[rows], guide.frames[ends], (root - own)[ends, axis])
            wanted[rows, axis] = np.convolve(
                np.pad(under, reach, "reflect", reflect_type="odd"), kernel / kernel.sum(), "valid"
            )
    step = np.linalg.solve(gap.rigging.world_axes(guide.poses, gap.carrier.bone), (wanted - own)[..., None])[..., 0]
    return gap.carrier.stepped(gap.rigging.values(guide, gap.carrier), step)


def prepare(obj: bpy.types.Object, offer: Offer) -> None:
    """Work out the controls' values for whatever is picked and does not have them yet."""
    slots, gap = [slot for slot in offer.slots if slot.picked and not slot.picked.posed], offer.gap
    if not slots:
        return
    rows = np.unique(np.r_[tuple(slot.span.rows for slot in slots)])
    motion, guide = offer.motion()[rows], gap.guide[rows]
    motion = replace(motion, root=motion.root - gap.drift[rows])
    carried = {gap.carrier: _carried(gap, guide, motion.root)} if gap.carrier else {}
    written = [track.control for track in gap.tracks if track.control in gap.rigging.roles]
    try:
        posed = gap.rigging.pose(obj, gap.binding, motion, guide, written, carried)
    except (ValueError, KeyError) as error:
        raise MotionFillError("The armature has changed since the fill. Discard it, and fill again.") from error
    for slot in slots:
        assert slot.picked
        own = slice(*np.searchsorted(rows, [slot.span.first, slot.span.last + 1]))
        slot.picked.posed = Posed({control: values[own] for control, values in posed.values.items()}, posed.misses[own])


def _stretches(slots: list[Slot]) -> np.ndarray:
    """The first and last rows (S, 2) of each hold, and of each run of filled spans."""
    found: list[list[int]] = []
    for slot, before in zip(slots, [None, *slots], strict=False):
        if before and before.mode == slot.mode == "FILL" and before.span.last == slot.span.first:
            found[-1][1] = slot.span.last
        else:
            found.append([slot.span.first, slot.span.last])
    return np.array(found)


def _edits(offer: Offer) -> list[Edit]:
    gap, slots = offer.gap, [slot for slot in offer.slots if slot.picked]
    if not slots:
        return []
    made, times = np.zeros(len(gap.playing), bool), gap.playback.clock.to_action(gap.request.frames)
    for slot in slots:
        made[slot.span.first + 1 : slot.span.last] = True
    stretches, times, made, edits = times[_stretches(slots)], times[gap.inside], made[gap.inside], []
    for track in gap.tracks:
        shown = np.column_stack([gap.guide.channels[address] for address in track.addresses])
        wanted = shown.copy()
        for slot in slots:
            assert slot.picked and slot.picked.posed
            wanted[slot.span.rows] = slot.picked.posed.values.get(track.control, shown[slot.span.rows])
        wanted, shown = wanted[gap.inside], shown[gap.inside]
        wanted = track.combined(wanted, shown, gap.playback.combined) if gap.playback.combined else wanted
        values, sign, offset = track.through_keys(wanted, times, made)
        changed = abs(values - track.values).max() > 1e-6
        for axis, address in enumerate(track.addresses):
            columns = values[:, axis], sign[:, axis], offset[:, axis]
            edit = Edit(
                address, track.control.bone or "Object Transforms", times, *columns, stretches, track.drops[axis]
            )
            edit = replace(edit, drops=edit.drops[edit.inside(edit.drops[:, 0])])
            locked = len(track.addresses) == 3 and not track.control.free[axis]
            edits += [edit] if (changed or len(edit.drops)) and not locked else []
    return edits


def unreached(offer: Offer) -> list[str]:
    """A warning if the rig, as evaluated, falls short of the motion on show."""
    found = [(slot, slot.picked.posed.misses) for slot in offer.slots if slot.picked and slot.picked.posed]
    slot, misses = max(found, key=lambda pair: pair[1].max(), default=(None, np.zeros((1, 1))))
    if not slot or misses.max() <= 1:
        return []
    joint = int(misses.max(0).argmax())
    frames = offer.gap.request.frames[slot.span.rows][misses[:, joint] > 1]
    bone = offer.gap.rigging.rig.names[offer.gap.binding.sources[joint]]
    return [
        f"The rig cannot bring '{bone}' onto the motion from frame {frames[0]:g} to {frames[-1]:g}. "
        "Check its locks, limits and IK/FK switch, or try another candidate."
    ]


def show(obj: bpy.types.Object, offer: Offer) -> None:
    gap = offer.gap
    steady = np.full(skeleton.COUNT, gap.size)
    levers = {
        track.addresses[0][0]: gap.rigging.roles[track.control].levers if track.control in gap.rigging.roles else steady
        for track in gap.tracks
    }
    notes = {
        "token": offer.token,
        "picks": [slot.pick for slot in offer.slots],
        "start": float(gap.request.frames[gap.inside][0]),
        "end": float(gap.request.frames[gap.inside][-1]),
        "fitting": {
            "size": gap.size,
            "bones": [gap.rigging.rig.names[bone] for bone in gap.binding.sources],
            "controls": [
                {"path": path, "levers": (found * (2 if path.endswith("quaternion") else 1)).tolist()}
                for path, found in levers.items()
            ],
        },
    }
    with curves.editing(obj) as pose:
        prepare(obj, offer)
        preview.show(obj, _edits(offer), notes, pose)
    _offers[offer.token] = _offers.pop(offer.token, offer)
    for token in list(_offers)[:-REMEMBERED]:
        del _offers[token]
