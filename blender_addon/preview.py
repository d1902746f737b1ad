"""The preview: generated keys in the animator's own action, beside a record that can take them out again.

The record is a property of the action, so it goes through saving, loading and undo along with the keys.
"""

import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import bpy
import numpy as np

from . import curves, splice
from .curves import KEY
from .shared.errors import MotionFillError

FORMAT = 1
# Previewed keys sit this far after their frames. A key that the animator sets is then always a key of its own, even
# with an unchanged value, where Blender would otherwise overwrite a generated one and leave no trace.
NUDGE = 0.02


def _name(obj: bpy.types.Object) -> str:
    return f"_motionfill_preview_{getattr(obj.animation_data, 'action_slot_handle', 0)}"


def record(obj: bpy.types.Object | None) -> Any:
    """The record of the object's preview, or None."""
    if not obj or not obj.animation_data or not obj.animation_data.action:
        return None
    action = obj.animation_data.action
    return action.get(_name(obj)) or action.get("_motionfill_preview_0")  # the latter from a Blender without slots


def new_token() -> str:
    return secrets.token_hex(8)


def _nudged(keys: np.ndarray, generated: np.ndarray) -> np.ndarray:
    """Keys that give the same values on whole frames."""
    keys, points = keys.copy(), keys["co"].astype(float)
    steps = np.diff(points, axis=0, prepend=points[:1] - (1, 0))
    keys["co"][generated] += (NUDGE * steps / steps[:, :1])[generated]
    keys["interpolation"][generated] = curves.LINEAR
    return keys


def show(obj: bpy.types.Object, edits: Sequence[splice.Edit], token: str, index: int, count: int) -> None:
    """Play candidate `index` of `count`, in place of any preview that there is."""
    if record(obj):
        discard(obj)
    start, end = edits[0].times[[0, -1]]
    existing, entries = curves.by_address(obj), []
    with curves.keeping_unkeyed_pose(obj) as pose:
        try:
            for edit in edits:
                curve, resting = existing.get(edit.address), curves.get_value(obj, edit.address)
                entry = {"path": edit.address[0], "index": edit.address[1], "created": not curve, "resting": resting}
                curve = curve or curves.create(obj, edit.address, edit.group)
                original = curves.read(curve)
                final = splice.spliced(curve, original, edit)
                times = final["co"][:, 0]
                generated = (times > start + NUDGE) & (times < end - NUDGE) & ~curves.near(times, original["co"][:, 0])
                entry |= {
                    "group": edit.group,
                    "original": original.tobytes(),
                    "final": final.tobytes(),
                    "respelling": np.stack([edit.times, edit.sign, edit.offset]).astype("<f8").tobytes(),
                }
                entries.append(entry)
                splice.write_keeping_outside(curve, _nudged(final, generated), start, end)
                entry["shown"] = curves.read(curve).tobytes()
        except BaseException:
            for entry in entries:
                _restore(obj, curves.by_address(obj)[_address(entry)], entry, _keys(entry, "original"), pose)
            raise
        obj.animation_data.action[_name(obj)] = {
            "format": FORMAT,
            "token": token,
            "index": index,
            "count": count,
            "start": start,
            "end": end,
            "curves": entries,
            "frame": bpy.context.scene.frame_current_final,
            "unkeyed": [{"path": path, "index": axis, "value": value} for (path, axis), value in pose.items()],
        }


def _address(entry: Any) -> curves.Address:
    return entry["path"], entry["index"]


def _respelling(entry: Any) -> np.ndarray:
    """Rows of times, signs and offsets."""
    return np.frombuffer(entry["respelling"], "<f8").reshape(3, -1)


def _keys(entry: Any, name: str) -> np.ndarray:
    return np.frombuffer(entry[name], KEY)


def _signatures(keys: np.ndarray) -> np.ndarray:
    """What an animator sets on each key: not its selection, nor handles that Blender works out."""
    parts = [keys[name] for name in ("co", "interpolation", "easing", "type", "handle_left_type", "handle_right_type")]
    for side in ("handle_left", "handle_right"):
        parts.append(np.where(np.isin(keys[f"{side}_type"], (curves.FREE, curves.ALIGNED))[:, None], keys[side], 0))
    table = np.column_stack(parts)
    return table.view(f"V{table.shape[1] * table.itemsize}")[:, 0]


def _animators_changes(curve: bpy.types.FCurve, entry: Any) -> tuple[np.ndarray, np.ndarray]:
    """The keys set or edited during the preview, and the times of those that they replace or that were deleted."""
    current, shown, final = curves.read(curve), _keys(entry, "shown"), _keys(entry, "final")
    times = current["co"][:, 0]
    changed = current[~np.isin(_signatures(current), _signatures(shown))]
    deleted = final["co"][~curves.near(shown["co"][:, 0], times), 0]
    nudged = shown[shown["co"][:, 0] != final["co"][:, 0]]
    changed = changed[~np.isin(changed["co"].copy().view("<u8"), nudged["co"].copy().view("<u8"))[:, 0]]
    changed["co"][curves.near(changed["co"][:, 0], nudged["co"][:, 0], 1e-3), 0] -= NUDGE
    return changed, np.sort(np.append(deleted, changed["co"][:, 0]))


def _merged(keys: np.ndarray, changed: np.ndarray, gone: np.ndarray) -> np.ndarray:
    return splice.in_order(keys[~curves.near(keys["co"][:, 0], gone)], changed)


def _restore(obj: bpy.types.Object, curve: bpy.types.FCurve, entry: Any, keys: np.ndarray, pose: dict) -> None:
    if entry["created"] and not len(keys):
        curves.container(obj).fcurves.remove(curve)
        pose.setdefault(_address(entry), entry["resting"])
    else:
        curves.write(curve, keys)


def _take(obj: bpy.types.Object) -> dict:
    """Remove the record from the action and return it."""
    found = record(obj)
    if not found:
        raise MotionFillError("There is no preview on the active armature. Click Fill Gap first.")
    if found["format"] != FORMAT:
        raise MotionFillError("This preview was saved by a newer MotionFill. Update the add-on.")
    taken = found.to_dict()
    del obj.animation_data.action[found.name]
    return taken


def discard(obj: bpy.types.Object) -> list[tuple[dict, np.ndarray]]:
    """Put the action back, keeping what the animator did meanwhile. Returns what accepting would have left."""
    taken, existing, accepted = _take(obj), curves.by_address(obj), []
    with curves.keeping_unkeyed_pose(obj) as pose:
        for entry in taken["curves"]:
            if not (curve := existing.get(_address(entry))):
                continue
            changed, gone = _animators_changes(curve, entry)
            accepted.append((entry, _merged(_keys(entry, "final"), changed, gone)))
            times, sign, offset = _respelling(entry)
            keys = _merged(_keys(entry, "original"), splice.respelled(changed, times, sign, -sign * offset), gone)
            _restore(obj, curve, entry, keys, pose)
            if len(gone) and len(keys):
                curve.update()
        if taken["frame"] == bpy.context.scene.frame_current_final:
            for channel in taken["unkeyed"]:
                if _address(channel) in existing:
                    pose.setdefault(_address(channel), channel["value"])
    return accepted


def accept(obj: bpy.types.Object) -> None:
    pose = curves.unkeyed_pose(obj) if record(obj) else {}
    accepted = discard(obj)
    # Whatever else was done during the preview, the step before this one is now the action without the fill.
    if bpy.ops.ed.undo_push.poll():  # not from a timer, which has no window
        bpy.ops.ed.undo_push(message="Before Fill Gap")
    existing = curves.by_address(obj)
    with curves.keeping_unkeyed_pose(obj, pose):
        for entry, keys in accepted:
            address, times = _address(entry), _respelling(entry)[0]
            curve = existing.get(address) or curves.create(obj, address, entry["group"])
            if len(keys):
                splice.write_keeping_outside(curve, keys, times[0], times[-1])


@contextmanager
def set_aside(obj: bpy.types.Object) -> Iterator[None]:
    """Show the action without its preview for a moment, so that a new fill that fails leaves the old one playing."""
    if not record(obj):
        yield
        return
    saved, pose = record(obj).to_dict(), curves.unkeyed_pose(obj)
    existing = curves.by_address(obj)
    addresses = {_address(entry): entry["group"] for entry in saved["curves"]}
    shown = {address: curves.read(existing[address]) for address in addresses if address in existing}
    discard(obj)
    try:
        yield
    finally:
        existing = curves.by_address(obj)
        with curves.keeping_unkeyed_pose(obj, pose):
            for address, keys in shown.items():
                curves.write(existing.get(address) or curves.create(obj, address, addresses[address]), keys)
        obj.animation_data.action[_name(obj)] = saved
