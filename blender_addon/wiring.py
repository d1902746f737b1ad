"""What the body's bones depend on, through parents, constraints and drivers."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import bpy

from . import armature, curves
from .armature import OBJECT

_SPACES = {"CHILD_OF", "ARMATURE", "LIMIT_ROTATION", "LIMIT_LOCATION", "LIMIT_SCALE", "LIMIT_DISTANCE"}


@dataclass(frozen=True)
class Wiring:
    bones: list[str]  # every bone that could move the body
    constrained: set[str]  # those that a constraint moves or limits
    steered: set[str]  # those that a constraint poses
    solved: set[str]  # those in an IK chain, but for a first bone that steers a chain with no pole
    driven: set[str]  # data paths that a driver sets
    settings: list[curves.Address]  # the properties that these drivers and constraints read
    summary: str  # changes when the wiring does

    @property
    def direct(self) -> bool:
        """Whether each bone simply follows its parent and its own channels."""
        return not self.constrained and not any(".rotation_" in path or ".location" in path for path in self.driven)


def _targets(obj: bpy.types.Object, constraint: bpy.types.Constraint) -> Iterator[str]:
    pairs = [("target", "subtarget"), ("pole_target", "pole_subtarget"), ("space_object", "space_subtarget")]
    for holder in (constraint, *getattr(constraint, "targets", ())):
        for name, bone in pairs:
            if (target := getattr(holder, name, None)) == obj:
                yield getattr(holder, bone, "")
            elif target and target.parent == obj:
                yield target.parent_bone


def _inputs(obj: bpy.types.Object, driver: bpy.types.FCurve) -> Iterator[tuple[str, str]]:
    """The bone, and the path of a property or nothing, of each thing that a driver reads from the armature."""
    for variable in driver.driver.variables:
        for target in (target for target in variable.targets if target.id == obj):
            path = target.data_path if variable.type == "SINGLE_PROP" else ""
            yield armature.bone_of(path) if path else target.bone_target, path


def read_wiring(obj: bpy.types.Object, body: Iterable[str]) -> Wiring:
    drivers, bones = defaultdict(list), obj.pose.bones
    for driver in obj.animation_data.drivers if obj.animation_data else ():
        if not driver.mute and "bbone_" not in driver.data_path:
            drivers[armature.bone_of(driver.data_path)].append(driver)
    chains = defaultdict(list)  # bone: the IK constraints that turn it, each with its owner
    for bone in bones:
        for constraint in bone.constraints:
            if constraint.type in ("IK", "SPLINE_IK"):
                for link in [bone, *bone.parent_recursive][: constraint.chain_count or None]:
                    chains[link.name].append((bone, constraint))

    found, waiting, notes, paths = dict[str, None](), list(body), [], set[str]()
    constrained, steered, solved, driven = set[str](), set[str](), set[str](), set[str]()
    while waiting:
        if (name := waiting.pop()) == OBJECT or name in found or name not in bones:
            continue
        found[name], bone = None, bones[name]
        waiting += [bone.parent.name] if bone.parent else []
        for driver in drivers[name]:
            driven.add(driver.data_path)
            for source, path in _inputs(obj, driver):
                waiting.append(source)
                paths.add(path)
        for owner, constraint in {*((bone, own) for own in bone.constraints), *chains[name]}:
            influence = constraint.path_from_id("influence")
            paths.add(influence)
            switched = any(driver.data_path.startswith(constraint.path_from_id()) for driver in drivers[owner.name])
            if not (constraint.enabled or switched):
                continue
            waiting += [owner.name, *(targets := list(_targets(obj, constraint)))]
            notes.append(repr((name, constraint.type, targets, getattr(constraint, "chain_count", 0))))
            constrained.add(name)
            if constraint.type in ("IK", "SPLINE_IK"):
                first = not bone.parent or (owner, constraint) not in chains[bone.parent.name]
                if not first or (getattr(constraint, "pole_target", True) and not switched):
                    solved.add(name)
            elif constraint.type not in _SPACES:
                steered.add(name)
    settings = [(path, 0) for path in sorted(paths - driven) if path and _is_number(obj, path)]
    names = [bone.name for bone in obj.data.bones if bone.name in found]
    return Wiring(names, constrained, steered, solved, driven, settings, repr((sorted(notes), sorted(driven))))


def _is_number(obj: bpy.types.Object, path: str) -> bool:
    try:
        return isinstance(obj.path_resolve(path), int | float) and ".rotation_" not in path and ".location" not in path
    except ValueError:
        return False
