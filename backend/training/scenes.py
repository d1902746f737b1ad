"""Scenes of boxes, built around captured windows: near the space that the body sweeps, and best of all in its way."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from motionfill.model import features as ft
from motionfill.model import surroundings as sur
from motionfill.model.conditions import Layout
from motionfill.shared import capsules, skeleton

SHARE = 0.3  # of the windows; the rest teach the unconditional side of classifier-free guidance
TRIED, BLOCKING, OTHERS = 20, 2, 3  # boxes for each window
CLEARANCE = 0.03  # m
SNUG_SHARE = 0.75
DETOUR_SHARE, SHORTEST_DETOUR = 0.4, 1.2  # of the walks; m
_AWAY = 1e3


@dataclass(frozen=True)
class Boxes:
    centres: Tensor  # (R, K, 3)
    halves: Tensor  # (R, K, 3)
    yaws: Tensor  # (R, K, 1)

    def local(self, points: Tensor) -> Tensor:
        """Points (R, P, 3) in each box's frame (R, K, P, 3)."""
        return ft.turn(points[:, None] - self.centres[:, :, None], -self.yaws[:, :, None])

    def distances(self, points: Tensor) -> Tensor:
        """Signed (R, K, P). Outside a corner it is the distance along the worst axis, which errs toward near."""
        return (self.local(points).abs() - self.halves[:, :, None]).amax(-1)

    def offsets(self, points: Tensor) -> Tensor:
        """From points (R, P, 3) to the nearest surface. The underside of a box on the floor is no surface."""
        local = self.local(points)
        beyond = local.abs() - self.halves[:, :, None]
        outward = beyond.clamp(min=0) + beyond.clamp(max=0) * (beyond == beyond.amax(-1, keepdim=True))
        nearest = outward.square().sum(-1, keepdim=True).argmin(1, keepdim=True)
        yaws = torch.take_along_dim(self.yaws[:, :, None], nearest, 1)
        return ft.turn(torch.take_along_dim(-outward * local.sign(), nearest, 1), yaws)[:, 0]

    def grid(self, centre: Tensor, yaw: Tensor) -> Tensor:
        """Only surfaces are marked, as they are for a mesh."""
        x, y, z = ((torch.arange(size).to(centre) + 0.5) * sur.VOXEL for size in sur.GRID)
        ground = torch.cartesian_prod(x - x.mean(), y - y.mean()).expand(len(centre), -1, -1)
        flat = ft.turn(
            ft.turn(ground, yaw[:, None])[:, None] + (centre[:, None] - self.centres[..., :2])[:, :, None],
            -self.yaws[:, :, None],
        )
        across = torch.maximum(*(flat.abs() - self.halves[:, :, None, :2]).unbind(-1)).transpose(1, 2)
        up = (z - self.centres[..., 2:]).abs() - self.halves[..., 2:]
        outer, inner = ((across < skin).float() @ (up < skin).float() for skin in (sur.VOXEL / 2, -sur.VOXEL / 2))
        return (outer - inner).clamp(0, 1).unflatten(1, sur.GRID[:2])

    def pick(self, columns: Tensor, wanted: Tensor) -> "Boxes":
        parts = [torch.take_along_dim(part, columns[..., None], 1) for part in vars(self).values()]
        return Boxes(parts[0] + _AWAY * ~wanted[..., None], *parts[1:])


def _room(boxes: Boxes, motion: Tensor) -> Tensor:
    """How near the body comes to each box (R, K)."""
    radii = torch.from_numpy(capsules.RADII[::3]).to(motion)
    distances = boxes.distances(sur.spheres(motion)[:, :, ::3].flatten(1, 2))
    return (distances.unflatten(-1, (-1, len(radii))) - radii).amin((2, 3))


def _proposals(base: Tensor, truth: Tensor, rng: np.random.Generator) -> Boxes:
    """Pillars, walls, tables, steps and beams, each about where the curve through the keys goes."""
    count, length = base.shape[:2]

    def uniform(low: float, high: float, *shape: int) -> Tensor:
        return torch.from_numpy(rng.uniform(low, high, (count, TRIED, *shape))).to(base)

    frames = (uniform(0.15, 0.85, 1) * length).long()
    there, real = (torch.take_along_dim(part[..., :3], frames, 1) for part in (base, truth))
    halves, kind = 0.06 * 12 ** uniform(0, 1, 2), uniform(0, 1)
    # A box stands on the side of the straight line that the body kept away from.
    away = torch.nn.functional.normalize(there[..., :2] - real[..., :2] + uniform(-0.12, 0.12, 2), dim=-1)
    places = real[..., :2] + away * (halves.mean(-1, keepdim=True) + 0.25 + uniform(0, 1, 1) ** 2 * 0.8)
    top = torch.where(kind < 0.3, 2.6, torch.where(kind < 0.6, uniform(0.4, 1.1), uniform(0.1, 0.4)))
    bottom = torch.where((kind > 0.3) & (kind < 0.4), top - 0.06, -3.0)
    head = torch.take_along_dim(ft.world_positions(truth)[:, :, skeleton.HEAD], frames, 1)
    beam, hurdle = kind > 0.78, (kind > 0.7) & (kind <= 0.78)
    bottom = torch.where(beam, head[..., 2] + uniform(0.2, 0.4), bottom)
    top = torch.where(beam, bottom + 0.1 * 10 ** uniform(0, 1), top)
    across = (beam | hurdle)[..., None]
    places = torch.where(across, head[..., :2], places)
    halves = torch.where(across, torch.stack([uniform(0.5, 2), uniform(0.04, 0.25)], -1), halves)
    yaws = torch.where(across, real[..., 2:] + uniform(-0.4, 0.4, 1), uniform(0, np.pi, 1))
    upright = [
        torch.cat([flat, ((top + sign * bottom) / 2)[..., None]], -1) for flat, sign in ((places, 1), (halves, -1))
    ]
    boxes = Boxes(upright[0], upright[1], yaws)
    # Most are then pushed up to the body, since only a near miss shows what the scene has to do with the motion.
    slack = (_room(boxes, truth[:, ::3]) - CLEARANCE - uniform(0.005, 0.05)) * (uniform(0, 1) < SNUG_SHARE)
    inward = torch.cat([-away * ~across, (hurdle.float() - beam.float())[..., None]], -1)
    return replace(boxes, centres=boxes.centres + inward * slack.clamp(-0.3, 0.6)[..., None])


def with_detours(layout: Layout, truth: Tensor, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
    """The batch with some of its walks bent aside between their keys, and which those are (B,).

    Hardly any take swerves, since the studio was empty.
    """
    made, along = ~layout.conditions.known[..., 0], truth[..., ft.TRAVEL]
    chord = (along.diff(dim=1) * made[:, 1:, None]).sum(1)
    length = chord.norm(dim=-1)
    plain = (made == ~layout.conditions.known[..., 2]).all(1) & ~layout.conditions.pinned.flatten(1).any(1)
    inside = made & (layout.span == layout.span.amax(1, keepdim=True)) & (layout.scale[..., 2] > 0)
    inside &= (~made).cummax(1).values & (~made).flip(1).cummax(1).values.flip(1)
    drawn = torch.from_numpy(rng.uniform((0, 0.06), (1, 0.27), (len(truth), 2))).to(truth)
    bent = plain & (length > SHORTEST_DETOUR) & (inside.sum(1) > 0.7 * made.shape[1]) & (drawn[:, 0] < DETOUR_SHARE)
    width = (drawn[:, 1] * length).clamp(max=0.9) * bent * (drawn[:, 0] - DETOUR_SHARE / 2).sign()
    phase = torch.pi * (inside.cumsum(1) / (inside.sum(1, keepdim=True) + 1) * inside)[..., None]
    left = ft.turn(chord, chord.new_tensor([torch.pi / 2])) / length.clamp(min=1e-6)[:, None]
    bump = (width[:, None] * left)[:, None] * phase.sin() ** 2
    turn = 0.8 * torch.atan((width / length.clamp(min=1e-6))[:, None, None] * torch.pi * (2 * phase).sin())
    return truth + torch.nn.functional.pad(torch.cat([bump, turn], -1), (0, ft.CHANNELS - 3)), bent


def _with_seats(boxes: Boxes, truth: Tensor, seated: np.ndarray) -> None:
    """In place, put the last box under a window that sits."""
    for row in np.flatnonzero(seated.any(1)):
        pose = truth[row, np.flatnonzero(seated[row])[seated[row].sum() // 2]]
        hips = ft.world_positions(pose)[skeleton.HIPS].mean(0)
        boxes.centres[row, -1] = hips + ft.turn(hips.new_tensor([0, 0.08, -2.09]), pose[ft.YAW])
        boxes.halves[row, -1], boxes.yaws[row, -1] = hips.new_tensor([0.25, 0.22, 2]), pose[ft.YAW]


def build(
    layout: Layout, truth: Tensor, seated: np.ndarray, bent: Tensor, rng: np.random.Generator
) -> tuple[sur.Surroundings, Boxes, Tensor]:
    """Scenes for some of a batch, and which of those (R,) block the straight line. `seated` is (B, T).

    Windows that were `bent` (B,) come first, since nothing but a scene explains them.
    """
    strays = (ft.world_positions(truth[:, ::4]) - ft.world_positions(layout.base[:, ::4]))[:, :, [0, skeleton.HEAD]]
    odds = strays.norm(dim=-1).amax((1, 2)).clamp(0.03, 0.5).square().add(1e3 * bent).cpu().double().numpy()
    rows = torch.from_numpy(rng.choice(len(odds), max(round(SHARE * len(odds)), 1), False, odds / odds.sum())).to(
        truth.device
    )
    base, truth = layout.base[rows], truth[rows]
    boxes = _proposals(base, truth, rng)
    real, straight = _room(boxes, truth[:, ::3]), _room(boxes, base[:, ::6])
    clear = real > CLEARANCE
    blocking = torch.where(clear, straight, _AWAY).topk(BLOCKING, largest=False).indices
    columns = torch.cat([blocking, clear.float().topk(OTHERS).indices], 1)
    boxes = boxes.pick(columns, clear.gather(1, columns))
    _with_seats(boxes, truth, seated[rows.cpu().numpy()])
    anchors = sur.spheres(sur.token_poses(layout, rows))
    offsets = boxes.offsets(anchors.flatten(1, 2)).reshape(anchors.shape)
    # Either view must be of use without the other.
    shown = torch.from_numpy(rng.choice(3, len(rows), p=(0.7, 0.2, 0.1))).to(truth.device)[:, None, None, None]
    found = sur.Surroundings(rows, boxes.grid(*sur.grid_frame(base)) * (shown != 2), offsets + _AWAY * (shown == 1))
    return found, boxes, (clear & (straight < -0.02)).any(1)


def intrusion(boxes: Boxes, motion: Tensor) -> Tensor:
    """How deep the body goes into the blocking boxes, in metres, summed over windows and averaged over frames."""
    centres = sur.spheres(motion[:, ::3])[:, :, ::3]
    first = Boxes(*(part[:, :BLOCKING] for part in vars(boxes).values()))
    distances = first.distances(centres.flatten(1, 2)).amin(1).reshape(centres.shape[:-1])
    return (torch.from_numpy(capsules.RADII[::3]).to(motion) - distances).clamp(min=0).amax(-1).mean(1).sum()
