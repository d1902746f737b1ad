"""Tell a rig's controls by their effect: move each one a little, and see what the body does.

Bones are handled in their own frames here, as matrices (..., 22, 4, 4) in the order of the canonical joints.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from .controls import LIMBS, Control, Role
from .shared import rotations as rot
from .shared import skeleton

TURN, SHIFT, BEND = 0.12, 0.03, 0.16  # radians, and metres at the canonical size
NEEDED = 0.15  # what a control must add to those chosen before it, in radians for each of its own
ANIMATED = 1  # the last rank of the controls that the animator animates
_OPTIONAL = [*skeleton.SPINE[:2], skeleton.NECK]
Settings = dict[Control, np.ndarray]  # values (T, C)
# Gives the body's matrices, and the world matrices (T, 4, 4) of the controls' bones by name.
Play = Callable[[Settings], tuple[np.ndarray, dict[str, np.ndarray]]]


@dataclass(frozen=True)
class Effect:
    """What a step of a control does, as columns in the control's own space, where it is much the same in any pose."""

    turns: np.ndarray  # (22, 3, 3)
    shifts: np.ndarray  # (5, 3, 3) of the hips and of each limb's end, beyond what turning about the control explains
    shares: np.ndarray  # (5,) of the control's turn that swings each of them about it


@dataclass(frozen=True)
class Steering:
    """A pole to place, or else a rotation about the limb."""

    control: Control
    axis: int = 0
    share: float = 0.0


@dataclass(frozen=True)
class Model:
    """A rig in one state of its switches."""

    effects: dict[Control, Effect]
    ik: tuple[bool, ...]  # for each of LIMBS
    steering: dict[int, Steering]
    forward: np.ndarray  # (4, 3) the way each knee or elbow points, in the upper bone's frame
    roles: dict[Control, Role]
    roots: list[Control]  # locations that carry the whole character, from the ground


def anchors(heads: np.ndarray) -> np.ndarray:
    """The middle of the hips, and the end of each limb (..., 5, 3)."""
    return np.concatenate(
        [heads[..., skeleton.HIPS, :].mean(-2, keepdims=True), heads[..., [end for *_, end in LIMBS], :]], -2
    )


def limb_frames(heads: np.ndarray, pointing: np.ndarray, limb: int, size: float) -> np.ndarray:
    """Z along the limb and X toward its knee or elbow (T, 3, 3). `pointing` (T, 3) decides for a straight limb."""
    top, middle, end = (heads[:, joint] for joint in LIMBS[limb])
    along = rot.unit(end - top)
    out = middle - top - along * rot.dot(along, middle - top)
    out = out * (0.5 + 3 * rot.dot(rot.unit(out), pointing)).clip(0, 1)
    return rot.frame(
        out + 0.04 * size * pointing * np.exp(-np.linalg.norm(out, axis=-1, keepdims=True) / (0.03 * size)), along
    )


def jacobian(
    effect: Effect, space: np.ndarray, pivot: np.ndarray, heads: np.ndarray, ik: Sequence[bool]
) -> tuple[np.ndarray, np.ndarray]:
    """How each joint turns and moves (T, 22, 3, 3) for a step along each axis of `space` (T, 3, 3)."""

    def swung(axes: np.ndarray, arm: np.ndarray) -> np.ndarray:
        x, y, z = np.moveaxis(arm, -1, 0)
        return np.stack([0 * x, z, -y, -z, 0 * x, x, y, -x, 0 * x], -1).reshape(*x.shape, 3, 3) @ axes

    points, turns = anchors(heads), space[:, None] @ effect.turns
    shifts = space[:, None] @ effect.shifts + effect.shares[:, None, None] * swung(
        space[:, None], points - pivot[:, None]
    )
    starts = heads[:, skeleton.CARRIERS]
    starts[:, skeleton.PELVIS] = points[:, 0]
    bones = swung(turns[:, skeleton.CARRIERS], heads - starts)
    moves = shifts[:, :1] + (skeleton.ANCESTRY @ bones.reshape(len(heads), -1, 9)).reshape(bones.shape)
    for limb in np.flatnonzero(ik):
        moves[:, LIMBS[limb][2]] = shifts[:, 1 + limb]
    return turns, moves


def _lengths(heads: np.ndarray) -> np.ndarray:
    return np.linalg.norm(heads - heads[..., skeleton.CARRIERS, :], axis=-1)


def _trials(base: Settings, steps: Sequence[tuple[Control, np.ndarray]]) -> Settings:
    """Row 0 is `base`, and each other row has one step."""
    table = {control: np.repeat(values, 1 + len(steps), 0) for control, values in base.items()}
    for row, (control, step) in enumerate(steps, 1):
        table[control][row] = control.stepped(base[control], step[None])[0]
    return table


def _find_ik(
    play: Play, base: Settings, options: Sequence[Control], axes: dict[str, np.ndarray], size: float
) -> dict[int, Control]:
    """The location that each IK limb reaches for. They are left in `base` so that those limbs are bent."""
    body, worlds = play(base)
    chest = body[0, skeleton.SHOULDERS, :3, 3].mean(0)
    steps = [
        (control, np.linalg.solve(axes[control.bone], BEND * size * rot.unit(chest - worlds[control.bone][0, :3, 3])))
        for control in options
        if not control.turns
    ]
    heads, found = play(_trials(base, steps))[0][..., :3, 3], dict[int, Control]()
    travels = np.linalg.norm(heads[1:] - heads[0], axis=-1) / (BEND * size)
    stretches = abs(_lengths(heads[1:]) - _lengths(heads[0])).max(1) / (BEND * size)
    for (control, step), moved, stretch in zip(steps, travels, stretches, strict=True):
        for limb, (top, middle, end) in enumerate(LIMBS):
            if limb not in found and moved[top] < 0.05 and moved[middle] > 0.25 and moved[end] > 0.5 and stretch < 0.3:
                found[limb], base[control] = control, control.stepped(base[control], step[None])
    return found


def _essentials(turns: np.ndarray, moves: np.ndarray, ik: Sequence[bool], size: float) -> np.ndarray:
    """The rows of a Jacobian that a rig must reach, then those for which only controls already animated are used."""
    turned = [skeleton.PELVIS, skeleton.CHEST, skeleton.HEAD, *skeleton.BALLS, *skeleton.ANKLES, *skeleton.WRISTS]
    moved = [*skeleton.HIPS, *skeleton.SHOULDERS, skeleton.HEAD]
    moved += [joint for limb, solved in zip(LIMBS, ik, strict=True) for joint in limb[1 + solved :]]
    return np.concatenate([turns[0, turned], moves[0, moved] / (0.25 * size), turns[0, _OPTIONAL]]).reshape(-1, 3)


def _choose(options: list[tuple[tuple[int, int], Control, np.ndarray]]) -> list[Control]:
    """In order of rank, each time the control that adds most to what the chosen ones can reach."""
    chosen, reached = [], np.zeros((len(options[0][2]) if options else 0, 0))
    for rank in sorted({option[0] for option in options}):
        tier = {control: needs for order, control, needs in options if order == rank}
        if rank > (0, ANIMATED):
            tier = {
                control: needs * (np.arange(len(needs)) < len(needs) - 3 * len(_OPTIONAL))[:, None]
                for control, needs in tier.items()
            }
            reached[-3 * len(_OPTIONAL) :] = 0
            directions, sizes, _ = np.linalg.svd(reached, full_matrices=False)
            reached = directions[:, sizes > NEEDED]
        while tier:
            gains = {c: np.linalg.svd(needs - reached @ (reached.T @ needs), False)[:2] for c, needs in tier.items()}
            best = max(tier, key=lambda c: (gains[c][1] > NEEDED).sum() + 1e-3 * np.linalg.norm(tier[c]))
            if gains[best][1][0] <= NEEDED:
                break
            chosen.append(best)
            reached = np.column_stack([reached, gains[best][0][:, gains[best][1] > NEEDED]])
            del tier[best]
    return chosen


def probe(play: Play, ranks: dict[Control, int], shift_axes: dict[str, np.ndarray], size: float) -> Model:
    """`ranks` holds every control that may be keyed; of two that do the same, the lower is taken."""
    base = {control: control.at_rest()[None] for control in ranks}
    _, worlds = play(base)
    axes = {bone: world[0, :3, :3] @ shift_axes[bone] for bone, world in worlds.items()}
    reaching = _find_ik(play, base, sorted(ranks, key=ranks.__getitem__), axes, size)
    ik = tuple(limb in reaching for limb in range(len(LIMBS)))

    amounts = {c: TURN if c.turns else SHIFT * size / np.linalg.norm(axes[c.bone][:, 0]) for c in ranks}
    steps = [(c, amounts[c] * np.eye(3)[axis]) for c in ranks for axis in range(3) if c.free[axis]]
    body, worlds = play(_trials(base, steps))
    heads, rotations = body[..., :3, 3], rot.rotation_part(body)
    knees = [heads[0, middle] - heads[0, [top, end]].mean(0) for top, middle, end in LIMBS]
    forward = np.array([rotations[0, top].T @ rot.unit(knee) for (top, *_), knee in zip(LIMBS, knees, strict=True)])
    planes = [limb_frames(heads, rotations[:, top] @ forward[limb], limb, size) for limb, (top, *_) in enumerate(LIMBS)]
    swivels = np.stack([rot.to_rotvec(plane[0].T @ plane)[:, 2] for plane in planes], 1)
    all_turns = rot.to_rotvec(rotations @ rot.transpose(rotations[0]))

    options, effects, steering, roles, roots = [], {}, dict[int, Steering](), {}, []
    for control in sorted(ranks, key=ranks.__getitem__):
        rows = [row for row, (stepped, _) in enumerate(steps, 1) if stepped == control]
        amount, pick = amounts[control], np.eye(3)[list(control.free)]
        unit = 1 if control.turns else SHIFT * size / amount / (0.25 * size)  # radians that a unit of it is like
        turns, moves = (np.moveaxis(part / amount, 0, -1) @ pick for part in (all_turns[rows], heads[rows] - heads[0]))
        levers = np.linalg.norm(moves, 2, (-2, -1)) + 0.1 * size * np.linalg.norm(turns, 2, (-2, -1))
        stretch = abs(_lengths(heads[rows]) - _lengths(heads[0])).max() / amount / unit / size
        if levers.max() < 0.01 * size * unit or (not control.turns and stretch > 0.06):
            continue
        moved = np.linalg.norm(moves, 2, (-2, -1)) / unit / size
        limb = int(moved[[middle for _, middle, _ in LIMBS]].argmax())
        top, middle, end = LIMBS[limb]
        if ik[limb] and max(moved[top], moved[end]) < 0.3 * moved[middle] and moved[middle] > 0.01:
            shares = swivels[rows, limb] / amount @ pick
            if limb not in steering and (not control.turns or abs(shares).max() > 0.3):
                axis = int(abs(shares).argmax())
                steering[limb], roles[control] = Steering(control, axis, float(shares[axis])), Role(levers)
            continue

        space, pivot = rot.rotation_part(worlds[control.bone][0]), worlds[control.bone][0, :3, 3]
        for limb in np.flatnonzero(ik):  # the solver turns these bones, differently in every pose
            top, middle, end = LIMBS[limb]
            turns[[top, middle]] = 0
            turns[[end, *np.flatnonzero(np.array(skeleton.PARENTS) == end)]] *= control.turns
        own = space.T @ turns
        follows = np.trace(own, axis1=1, axis2=2) / len(rows) * control.turns
        shares = follows[[skeleton.PELVIS, *(end for *_, end in LIMBS)]]
        shifts = np.moveaxis(anchors(np.moveaxis(moves, -1, 0)), 0, -1)
        swing = np.cross(space.T[None], (anchors(heads[0]) - pivot)[:, None]).swapaxes(1, 2) * control.free
        if control.turns:  # a finite turn also pulls inward, which is no part of the slope
            inward = np.cross(space.T[None], swing.swapaxes(1, 2)).swapaxes(1, 2)
            shifts = shifts - shares[:, None, None] * (swing + shares[:, None, None] * amount / 2 * inward)
        if control.turns and not all(control.free):  # a locked axis still comes into play as the others turn
            own = own + follows[:, None, None] * np.diag(1.0 - np.array(control.free))
        effect = Effect(own, space.T @ shifts, shares)

        grounded = (heads[0, skeleton.HIPS, 2].mean() - pivot[2]) / size > 0.4 and moved.min() > 0.1 * (
            not control.turns
        )
        carries_all = grounded and (follows[[skeleton.PELVIS, skeleton.HEAD]].min() > 0.9 or moved.min() > 0.2)
        rolls = control.turns and moved[[skeleton.HEAD, *skeleton.SHOULDERS, *skeleton.HIPS]].max() < 0.01
        rolls = rolls and any(c.bone != control.bone and moved[LIMBS[limb][2]] > 0.02 for limb, c in reaching.items())
        local = abs(follows - np.append(0, follows[skeleton.CARRIERS][1:])) > 0.3
        held = [joint for limb in reaching for joint in LIMBS[limb]]
        roles[control] = Role(
            levers,
            tuple(joint for joint in np.flatnonzero(local & (follows > 0.3)).tolist() if joint not in held),
            tuple(LIMBS[limb][2] for limb, reacher in reaching.items() if reacher == control),
            not control.turns and moved[skeleton.HIPS].min() > 0.2,
        )
        if carries_all:
            roots += [] if control.turns else [control]
        needs = _essentials(*jacobian(effect, space[None], pivot[None], heads[:1], ik), ik, size) * control.free / unit
        options.append(((2 * int(carries_all) + int(rolls), ranks[control]), control, needs))
        effects[control] = effect

    effects = {control: effects[control] for control in _choose(options)}
    used = {*effects, *roots, *(steered.control for steered in steering.values())}
    return Model(effects, ik, steering, forward, {c: role for c, role in roles.items() if c in used}, roots)
