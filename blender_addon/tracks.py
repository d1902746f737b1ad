"""The channels that a fill writes: each body bone's rotation, and one bone's location."""

from dataclasses import dataclass

import bpy
import numpy as np

from . import armature, curves
from .shared.channels import respell, to_channels
from .shared.easing import ease_through
from .shared.errors import MotionFillError
from .shared.rig import Posing, Rig


@dataclass(frozen=True)
class Track:
    """A bone's rotation or location, as the animator left it, at the range's frames."""

    bone: int
    mode: str | None  # the rotation mode; None for a location
    addresses: list[curves.Address]
    values: np.ndarray  # (T, C)
    keyed: np.ndarray  # (T, C) bool

    def through_keys(self, posing: Posing, times: np.ndarray, known: np.ndarray) -> tuple[np.ndarray, ...]:
        """New values that meet every key exactly, with the sign and offset that respell those keys. All (T, C)."""
        fixed = self.keyed | known[:, None]
        whole = fixed.all(1)
        partly = fixed.any(1) & ~whole
        values = to_channels(posing.rotations[self.bone], self.mode) if self.mode else posing.location.copy()
        values[whole] = self.values[whole]
        sign, offset = np.ones_like(values), np.zeros_like(values)
        if self.mode:
            sign, offset = respell(values, self.mode)
            values = sign * values + offset
            for row in np.flatnonzero(partly):
                signs, offsets = respell(np.stack([values[row], self.values[row]]), self.mode)
                sign[row], offset[row] = signs[1], offsets[1]
        for axis in np.flatnonzero(fixed[partly].any(0)):
            misses = (sign * self.values + offset - values)[fixed[:, axis], axis]
            values[:, axis] += ease_through(times, fixed[:, axis], misses)
        return values, sign, offset


def _check_writable(obj: bpy.types.Object, addresses: list[curves.Address], start: float, end: float) -> None:
    existing, animation = curves.by_address(obj), obj.animation_data
    for curve in (existing[address] for address in addresses if address in existing):
        if curve.lock or curve.mute or (curve.group and (curve.group.lock or curve.group.mute)):
            raise MotionFillError(f"The curve of {curve.data_path} is locked or muted. Unlock and enable it.")
        first, last = curve.range()
        covered = first <= start + curves.SAME_TIME and last >= end - curves.SAME_TIME
        if curve.sampled_points or any(not (m.mute or (m.type == "CYCLES" and covered)) for m in curve.modifiers):
            raise MotionFillError(
                f"The curve of {curve.data_path} has a modifier or samples. Mute it, or bake it to keys."
            )
    # A new curve would hide what the NLA plays on that channel, on every frame.
    for track in animation.nla_tracks if animation.use_nla else ():
        for strip in (strip for strip in track.strips if strip.action and not strip.mute and not track.mute):
            played = getattr(curves.holder(strip), "fcurves", ())
            if hidden := {(curve.data_path, curve.array_index) for curve in played} & (set(addresses) - set(existing)):
                raise MotionFillError(
                    f"{min(hidden)[0]} is animated only by the NLA track '{track.name}'. Key it too, or mute the track."
                )


def read_tracks(obj: bpy.types.Object, rig: Rig, posed: list[int], mover: int, frames: np.ndarray) -> list[Track]:
    """The location comes last."""
    existing, bones = curves.by_address(obj), {bone: obj.pose.bones[rig.names[bone]] for bone in posed}

    def track(bone: int, mode: str | None, addresses: list[curves.Address]) -> Track:
        values, keyed = np.empty((len(frames), len(addresses))), np.zeros((len(frames), len(addresses)), bool)
        for axis, address in enumerate(addresses):
            if (curve := existing.get(address)) and curve.keyframe_points:
                values[:, axis] = [curve.evaluate(frame) for frame in frames]
                keyed[:, axis] = curves.near(frames, curves.column(curve, "co")[:, 0])
            else:
                values[:, axis] = curves.get_value(obj, address)
        return Track(bone, mode, addresses, values, keyed)

    tracks = [track(index, bone.rotation_mode, armature.rotation_address(bone)) for index, bone in bones.items()]
    tracks.append(track(mover, None, armature.location_address(bones[mover])))
    _check_writable(obj, [address for one in tracks for address in one.addresses], frames[0], frames[-1])
    return tracks
