"""Put generated keys into a curve so that it plays as before outside their range."""

from dataclasses import dataclass

import bpy
import numpy as np

from . import curves
from .curves import AUTO_CLAMPED, BEZIER, CONSTANT, FREE, KEY, LINEAR, SAME_TIME

_POINTS = ("co", "handle_left", "handle_right")
_ROW = np.dtype((np.void, KEY.itemsize))
NEAREST_KEY = 0.05  # frames; nothing is generated closer than this to a key of the animator's


@dataclass(frozen=True)
class Edit:
    """One channel over the range. The animator's keys become `sign * value + offset`: the same pose, with no flip."""

    address: curves.Address
    group: str
    times: np.ndarray  # (T,) from the range's first frame to its last
    values: np.ndarray
    sign: np.ndarray
    offset: np.ndarray


def new_keys(times: np.ndarray, values: np.ndarray, interpolation: int = BEZIER) -> np.ndarray:
    keys = np.zeros(len(times), KEY)
    for name, shift in zip(_POINTS, (0, -1 / 3, 1 / 3), strict=True):
        keys[name] = np.column_stack([times + shift, values])
    keys["handle_left_type"] = keys["handle_right_type"] = AUTO_CLAMPED
    keys["interpolation"], keys["type"] = interpolation, curves.GENERATED
    return keys


def in_order(*parts: np.ndarray) -> np.ndarray:
    keys = np.concatenate([part.view(_ROW) for part in parts])  # as plain bytes, which copy many times faster
    return keys[np.argsort(keys.view(KEY)["co"][:, 0], kind="stable")].view(KEY)


def respelled(keys: np.ndarray, times: np.ndarray, sign: np.ndarray, offset: np.ndarray) -> np.ndarray:
    keys = keys.copy()
    row = np.searchsorted(times, keys["co"][:, 0] - SAME_TIME).clip(max=len(times) - 1)
    for name in _POINTS:
        keys[name][:, 1] = sign[row] * keys[name][:, 1] + offset[row]
    return keys


def _split_bezier(before: np.ndarray, after: np.ndarray, middle: np.ndarray) -> None:
    """Set the handles of three keys so that the two new segments lie exactly on the old one."""
    points = np.array([before["co"], before["handle_right"], after["handle_left"], after["co"]], float)
    for key, handle in ((0, 1), (3, 2)):  # Blender shortens a handle that reaches past the other key
        reach = points[handle] - points[key]
        points[handle] = points[key] + reach / max(abs(reach[0]) / (points[3, 0] - points[0, 0]), 1)
    low, high = 0.0, 1.0
    for _ in range(32):
        share = (low + high) / 2
        first = points[:-1] + share * np.diff(points, axis=0)
        second = first[:-1] + share * np.diff(first, axis=0)
        low, high = (
            (share, high) if second[0, 0] + share * (second[1, 0] - second[0, 0]) < middle["co"][0] else (low, share)
        )
    before["handle_right"], after["handle_left"] = first[0], first[2]
    middle["handle_left"], middle["handle_right"] = second


def _with_key_at(curve: bpy.types.FCurve, keys: np.ndarray, time: float) -> np.ndarray:
    """`keys` with one at `time`, on a curve of the same shape."""
    times = keys["co"][:, 0]
    if (abs(times - time) <= SAME_TIME).any():
        return keys
    index = int(np.searchsorted(times, time))
    kind = keys["interpolation"][index - 1] if 0 < index < len(keys) else LINEAR
    if kind not in (CONSTANT, LINEAR, BEZIER):  # easings such as Bounce cannot be split, only baked
        whole = np.arange(np.floor(times[index - 1]) + 1, times[index] - SAME_TIME)
        added = np.append(whole[abs(whole - time) > SAME_TIME], time)
        keys["interpolation"][index - 1] = BEZIER
        return in_order(keys, new_keys(added, np.array([curve.evaluate(at) for at in added]), LINEAR))
    new = new_keys(np.array([time]), np.array([curve.evaluate(time)]), kind)
    if index:
        keys["interpolation"][index - 1] = kind
    if kind == BEZIER:
        _split_bezier(keys[index - 1], keys[index], new[0])
    return in_order(keys, new)


def spliced(curve: bpy.types.FCurve, original: np.ndarray, edit: Edit) -> np.ndarray:
    """The keys that `curve` should have in place of its `original` ones. Write them with `write_keeping_outside`."""
    keys = original.copy()
    if not len(keys):
        return new_keys(edit.times, edit.values)
    for time in edit.times[[0, -1]]:
        keys = _with_key_at(curve, keys, time)
    if curve.extrapolation == "LINEAR":  # only a Bézier end key takes its slope from a handle, not from its neighbour
        for index, name, step in ((0, "handle_left", -1), (-1, "handle_right", 1)):
            time = keys["co"][index, 0]
            if abs(time - edit.times[index]) <= SAME_TIME:
                keys[name][index], keys["interpolation"][index] = (time + step, curve.evaluate(time + step)), BEZIER

    keys = respelled(keys, edit.times, edit.sign, edit.offset)
    free = ~curves.near(edit.times, keys["co"][:, 0], NEAREST_KEY)
    keys = in_order(keys, new_keys(edit.times[free], edit.values[free]))
    first, last = _ends(keys, edit.times[0], edit.times[-1])
    keys["interpolation"][first:last] = BEZIER
    keys["handle_left_type"][first + 1 : last] = keys["handle_right_type"][first + 1 : last] = AUTO_CLAMPED
    for index, name, step in ((first, "handle_right", 1), (last, "handle_left", -1)):
        keys[name][index] = (2 * keys["co"][index] + keys["co"][index + step]) / 3
    return keys


def _ends(keys: np.ndarray, start: float, end: float) -> tuple[int, int]:
    times = keys["co"][:, 0]
    return int(abs(times - start).argmin()), int(abs(times - end).argmin())


def write_keeping_outside(curve: bpy.types.FCurve, keys: np.ndarray, start: float, end: float) -> None:
    """New keys move the automatic handles of old ones, several keys away. Free just those that would move."""
    first, last = _ends(keys, start, end)
    segments = np.arange(len(keys) - 1)
    shaped = (keys["interpolation"][:-1] == BEZIER) & ((segments < first) | (segments >= last))
    extended = curve.extrapolation == "LINEAR"
    matters = {"handle_left": np.append(extended, shaped), "handle_right": np.append(shaped, extended)}
    # A change spreads outward from the range, so holding the range's own ends is often enough.
    keys, held = keys.copy(), np.zeros(len(keys), bool)
    held[first], held[last] = matters["handle_left"][first], matters["handle_right"][last]
    while True:
        keys["handle_left_type"][held] = keys["handle_right_type"][held] = FREE
        curves.write(curve, keys)
        curve.update()
        held[:] = False
        for name, rows in matters.items():
            held |= rows & ~np.isclose(curves.column(curve, name), keys[name], rtol=3e-7, atol=1e-6).all(1)
        held &= (keys["handle_left_type"] != FREE) | (keys["handle_right_type"] != FREE)
        if not held.any():
            return
