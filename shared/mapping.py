"""Find the humanoid in a rig.

Structure decides: two pairs of matching chains, one hanging from the bottom of a trunk and one leaving its top.
Names only break ties. Lengths below are in legs (hip to ankle), so units do not matter.
"""

import itertools
import re
from dataclasses import dataclass

import numpy as np

from . import skeleton
from .errors import MotionFillError
from .rig import Rig
from .rotations import frame, unit

MAX_BONES = 2000
MISSING = -1
_WORDS = {
    "leg": "leg|thigh|knee|calf|shin|femur|tibia",
    "arm": "arm(?!ature)|elbow|humerus|shldr",
    "elbow": "fore_?arm|lower_?arm|elbow|radius",
    "wrist": "hand|wrist",
    "head": "head",
    "left": "left|(^|[^a-z])l($|[^a-z])",
    "right": "right|(^|[^a-z])r($|[^a-z])",
}

Pair = tuple[list[int], list[int]]  # two chains of equal length that leave one bone


@dataclass(frozen=True)
class Mapping:
    bones: tuple[int, ...]  # for each canonical joint, its bone or MISSING
    facing: np.ndarray  # (3, 3) the character's left, back and up in the rig's rest space


def _named(rig: Rig, bone: int, word: str) -> bool:
    return bool(re.search(_WORDS[word], rig.names[bone].rpartition(":")[2].lower()))


def _twin_chains(rig: Rig) -> list[Pair]:
    """For each two siblings, the longest chains below them whose bones match in length."""
    lengths = np.linalg.norm(rig.heads - rig.heads[list(rig.parents)], axis=-1).tolist()
    slack = 0.01 * float(np.ptp(rig.heads, axis=0).max())

    def follow(a: int, b: int) -> tuple[float, list[int], list[int]]:
        if abs(lengths[a] - lengths[b]) > 0.35 * max(lengths[a], lengths[b]) + slack:
            return 0, [], []
        below = (follow(*twins) for twins in itertools.product(rig.children[a], rig.children[b]))
        score, first, second = max(below, default=(0.0, [], []))
        return (
            score + min(lengths[a], lengths[b]) - abs(lengths[a] - lengths[b]) + slack / 10,
            [a, *first],
            [b, *second],
        )

    found = [follow(a, b) for children in rig.children for a, b in itertools.combinations(children, 2)]
    return [(first, second) for _, first, second in sorted(found, reverse=True) if len(first) >= 3][:40]


def _snapped(direction: np.ndarray, degrees: float) -> np.ndarray:
    """Rest poses lean and sway a little, but are nearly always built along an axis."""
    direction = unit(direction)
    axis = np.abs(direction).argmax()
    near = abs(direction[axis]) > np.cos(np.radians(degrees))
    return np.eye(3)[axis] * np.sign(direction[axis]) if near else direction


def _limb_score(rig: Rig, legs: Pair, arms: Pair) -> float:
    """How much two pairs of chains look like a person's legs and arms; zero if they cannot be."""
    hips, chest = rig.parents[legs[0][0]], rig.parents[arms[0][0]]
    trunk = rig.lineage(chest)
    if (
        trunk[0] != rig.lineage(hips)[0]
        or chest in rig.lineage(hips)[:-1]
        or {legs[0][0], legs[1][0]} & {*trunk, arms[0][0], arms[1][0]}
    ):
        return 0
    feet, hands = (rig.heads[[pair[0][-1], pair[1][-1]]] for pair in (legs, arms))
    top, bottom = (rig.heads[[pair[0][0], pair[1][0]]].mean(0) for pair in (arms, legs))
    torso, drop, across = top - bottom, bottom - feet.mean(0), hands[0] - hands[1]
    height, reach = float(np.linalg.norm(drop)), float(np.linalg.norm(across))
    if unit(torso) @ unit(drop) < 0.7 or not 0.15 * height < np.linalg.norm(torso) < 4 * height:
        return 0
    if height < 0.1 * np.linalg.norm(rig.heads[trunk + legs[0]] - feet.mean(0), axis=-1).max():
        return 0  # a face rig's chains, not limbs
    if abs(unit(across) @ unit(feet[0] - feet[1])) < 0.8 or abs(unit(across) @ unit(torso)) > 0.3:
        return 0
    if max(abs(unit(across) @ (hands.mean(0) - point)) for point in (top, feet.mean(0))) > 0.15 * height:
        return 0
    names = sum(any(_named(rig, bone, word) for bone in pair[0]) for pair, word in ((legs, "leg"), (arms, "arm")))
    fingers = any(len(rig.children[bone]) >= 3 for bone in arms[0][2:])
    return height * (height + reach) * (1 + names + fingers / 2)


def _leg(rig: Rig, chain: list[int], local: np.ndarray) -> list[int]:
    """Places in the chain of the hip, knee, ankle and ball. `local` holds its heads as (sideways, depth, height)."""
    height = (local[:, 2] - local[:, 2].min()) / np.ptp(local[:, 2])
    steps = np.diff(local, axis=0) / np.ptp(local[:, 2])
    lengths = np.linalg.norm(steps, axis=-1)
    outward = np.abs(local[:, 0]) > 0.3 * np.abs(local[:3, 0]).max()
    hip = next((i for i in range(len(chain) - 2) if outward[i] and lengths[i] > 0.02), 0)
    level = np.append(-steps[:, 2] < 0.85 * lengths, True)
    ankle = next((i for i in range(hip + 2, len(chain)) if height[i] < (0.35 if level[i] else 0.14)), len(chain) - 1)
    knee = min(range(hip + 1, ankle), key=lambda i: abs(height[i] - (height[hip] + height[ankle]) / 2))
    ahead = np.abs(local[:, 1] - local[ankle, 1]) / np.ptp(local[:, 2])
    ball = next((i for i in range(ankle + 1, len(chain)) if ahead[i] > 0.06), MISSING)
    return [hip, knee, ankle, ball]


def _arm(rig: Rig, chain: list[int], local: np.ndarray) -> list[int]:
    """Places in the chain of the collar, shoulder, elbow and wrist."""

    def misfit(places: tuple[int, ...]) -> float:
        shoulder, elbow, wrist = places
        upper, fore = np.linalg.norm(np.diff(local[list(places)], axis=0), axis=-1) + 1e-6
        shape = np.log([upper / fore / 1.1, (upper + fore) / 0.63, (abs(local[shoulder, 0]) + 0.02) / 0.24])
        hints = _named(rig, chain[elbow], "elbow") + _named(rig, chain[wrist], "wrist")
        hints += len(rig.children[chain[wrist]]) >= 3
        return float(np.abs(shape) @ (1.5, 1, 1.5)) + 0.1 * (wrist - shoulder) + 0.02 * wrist - 0.3 * hints

    shoulder, elbow, wrist = min(itertools.combinations(range(min(len(chain), 12)), 3), key=misfit)
    return [0 if shoulder else MISSING, shoulder, elbow, wrist]


def _neck_and_head(rig: Rig, chest: int, arms: Pair, local: np.ndarray) -> tuple[int, int]:
    """`local` holds every head from between the shoulders, in torsos (hips to shoulders)."""

    def central(bones: list[int]) -> list[int]:
        return [bone for bone in bones if abs(local[bone, 0]) < 0.06 and bone not in (arms[0][0], arms[1][0])]

    def summit(bone: int) -> float:
        return max([local[bone, 2], *map(summit, central(rig.children[bone]))])

    chain = [chest]
    while options := [bone for bone in central(rig.children[chain[-1]]) if summit(bone) > local[chain[-1], 2]]:
        chain.append(max(options, key=lambda bone: (summit(bone) > 0, len(rig.children[bone]) > 0, summit(bone))))
        if _named(rig, chain[-1], "head") or len(rig.children[chain[-1]]) >= 3:
            head = chain[-1]
            break
    else:
        # A head sits a third of a torso above the shoulders, in line with the neck.
        head = min(
            chain[1:],
            key=lambda bone: np.hypot(local[bone, 2] - 0.33, 2 * (local[bone, 1] - local[chain[1], 1])),
            default=MISSING,
        )
    while head in chain[2:] and np.linalg.norm(local[head] - local[rig.parents[head]]) < 0.005:
        head = rig.parents[head]  # a face rig's root starts where the head does
    return (MISSING if head == MISSING or head == chain[1] else chain[1]), head


def _first_is_left(rig: Rig, legs: Pair, ankle: int, ball: int, facing: np.ndarray, leg: float) -> bool:
    """`facing` assumes so. Toes are the best witness; importers often invent the tails of last bones."""
    foot = legs[0][ankle]
    if ball != MISSING:
        return bool((rig.heads[legs[0][ball]] - rig.heads[foot]) @ facing[:, 1] < 0)
    if votes := sum(_named(rig, bone, "left") - _named(rig, bone, "right") for bone in legs[0]):
        return votes > 0
    tail = (rig.tails[foot] - rig.heads[foot]) @ facing[:, 1]
    return bool(tail < 0 if abs(tail) > 0.04 * leg else facing[0, 0] > 0)


def named_mapping(rig: Rig, names: list[str]) -> Mapping:
    """The mapping that gives each joint the bone of that name, or none for an empty name."""
    optional = {*skeleton.SPINE, skeleton.NECK, skeleton.HEAD, *skeleton.COLLARS, *skeleton.BALLS}
    remedy = "Correct it under Bones in the MotionFill panel, or turn Auto on."
    for joint, name in enumerate(names):
        if name not in rig.names and (name or joint not in optional):
            cause = f"the bone '{name}', which this armature lacks" if name else "no bone"
            raise MotionFillError(f"The joint {skeleton.JOINTS[joint]} has {cause}. {remedy}")
        if name and names.index(name) != joint:
            raise MotionFillError(f"The bone '{name}' is given to two joints. {remedy}")
    bones = np.array([rig.names.index(name) if name else MISSING for name in names])
    hips, knees, ankles, shoulders = (
        rig.heads[bones[pair]] for pair in (skeleton.HIPS, skeleton.KNEES, skeleton.ANKLES, skeleton.SHOULDERS)
    )
    trunk, left = (shoulders - hips).sum(0), hips[0] - hips[1] + shoulders[0] - shoulders[1]
    if unit(trunk) @ unit((hips - ankles).sum(0)) < 0.5 or np.linalg.norm(np.cross(unit(left), unit(trunk))) < 0.5:
        raise MotionFillError(f"These bones do not make a person who stands upright. {remedy}")
    return Mapping(tuple(bones.tolist()), frame(_snapped(left, 8), _snapped((shoulders - knees).sum(0), 20)))


def map_rig(rig: Rig) -> Mapping:
    if len(rig.names) > MAX_BONES:
        raise MotionFillError(f"The skeleton has {len(rig.names)} bones. Remove some: the limit is {MAX_BONES}.")
    pairs = _twin_chains(rig) if rig.names else []
    scored = ((_limb_score(rig, legs, arms), legs, arms) for legs, arms in itertools.permutations(pairs, 2))
    score, legs, arms = max(scored, default=(0, ([], []), ([], [])))
    if not score:
        raise MotionFillError(
            "This skeleton is not a humanoid. Use one with two legs (thigh, shin, foot) and two arms "
            "(upper arm, forearm, hand) on one trunk, or name its bones under Bones in the MotionFill panel."
        )
    heads = rig.heads
    if (heads[legs[0]] - heads[legs[1]]).sum(0) @ (heads[arms[0]] - heads[arms[1]]).sum(0) < 0:
        arms = arms[::-1]
    up = _snapped(heads[[arms[0][1], arms[1][1]]].sum(0) - heads[[legs[0][2], legs[1][2]]].sum(0), 20)
    facing = frame(_snapped((heads[legs[0]] - heads[legs[1]]).sum(0), 8), up)
    local = (heads - heads[[legs[0][1], legs[1][1]]].mean(0)) @ facing

    leg_places = _leg(rig, legs[0], local[legs[0]])
    leg = float(np.linalg.norm(np.diff(heads[legs[0]][leg_places[:3]], axis=0), axis=-1).sum())
    arm_places = _arm(rig, arms[0], local[arms[0]] / leg)
    if not _first_is_left(rig, legs, leg_places[2], leg_places[3], facing, leg):
        legs, arms, facing = legs[::-1], arms[::-1], facing * (-1, -1, 1)

    bones = [MISSING] * skeleton.COUNT
    leg_joints = (skeleton.HIPS, skeleton.KNEES, skeleton.ANKLES, skeleton.BALLS)
    arm_joints = (skeleton.COLLARS, skeleton.SHOULDERS, skeleton.ELBOWS, skeleton.WRISTS)
    for chains, places, joints in ((legs, leg_places, leg_joints), (arms, arm_places, arm_joints)):
        for place, sides in zip(places, joints, strict=True):
            for chain, joint in zip(chains, sides, strict=True):
                bones[joint] = MISSING if place == MISSING else chain[place]

    # The pelvis and the chest are whatever the limbs hang from, so that hips and shoulders stay rigid with them.
    pelvis, chest = rig.parents[legs[0][0]], rig.parents[arms[0][0]]
    bones[skeleton.PELVIS] = pelvis
    trunk = [bone for bone in rig.lineage(chest) if bone not in rig.lineage(pelvis)]
    hips, shoulders = (
        local[[bones[joint] for joint in pair], 2].mean() for pair in (skeleton.HIPS, skeleton.SHOULDERS)
    )
    if trunk:
        bones[skeleton.CHEST] = trunk.pop()
    for joint, share, spare in zip(skeleton.SPINE, (0.4, 0.62), (1, 0), strict=False):
        if trunk:
            options = trunk[: max(len(trunk) - spare, 1)]
            bones[joint] = min(options, key=lambda bone: abs(local[bone, 2] - hips - share * (shoulders - hips)))
            trunk = trunk[trunk.index(bones[joint]) + 1 :]
    bones[skeleton.NECK], bones[skeleton.HEAD] = _neck_and_head(
        rig, chest, arms, (local - (0, 0, shoulders)) / (shoulders - hips)
    )
    return Mapping(tuple(bones), facing)
