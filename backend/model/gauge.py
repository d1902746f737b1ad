"""Estimate how wrong each joint of a capture is in each frame, and smooth it by as much as that calls for."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn
from torch.nn import functional as fn

from motionfill.model import features as ft
from motionfill.model.conditions import Conditions
from motionfill.model.smoother import STENCILS, smooth
from motionfill.shared import skeleton

WIDTH, DILATIONS = 32, (1, 2, 4, 8, 16, 1)
QUIET = 0.002  # m; noise is told apart on a log scale down to about this
LEVER = 0.15  # m at which a turn is measured, to compare it with a shift
_INPUTS = 3 * 6 + 11


@dataclass(frozen=True)
class Reading:
    places: Tensor  # (B, 22, T, 3) smoothed, in the world
    axes: Tensor  # (B, 22, T, 6) each joint's X and Z axes, likewise
    yaw: Tensor  # (B, T, 1)
    log_noise: Tensor  # (B, 22, T) of the measurement's error plus QUIET

    def conditions(self, measured: Conditions) -> Conditions:
        """The smoothed motion as keys that may be off, with the measured joints as pins."""
        places, axes = self.places.transpose(1, 2), self.axes.transpose(1, 2)[:, :, ft.ROTATED]
        travel = places[:, :, skeleton.PELVIS, :2]
        places = ft.turn(places - fn.pad(travel, (0, 1))[:, :, None], -self.yaw[:, :, None])
        axes = ft.turn(axes.unflatten(-1, (2, 3)), -self.yaw[:, :, None, None]).transpose(-1, -2)
        keyed = measured.known[..., 2:]
        return replace(
            measured,
            values=torch.cat([travel, self.yaw, places.flatten(2), axes.flatten(2)], -1).detach(),
            pins=ft.world_positions(measured.values),
            pinned=keyed.expand(-1, -1, skeleton.COUNT),
            noise=(self.log_noise.detach().exp() - QUIET).clamp(1e-4, 0.5).transpose(1, 2),
        )


def tracks(features: Tensor) -> tuple[Tensor, Tensor]:
    """Each joint's place (B, 22, T, 3) and axes (B, 22, T, 6) in the world."""
    axes = ft.turn(ft.axes(features), features[:, :, None, None, ft.YAW]).flatten(3)
    return ft.world_positions(features).transpose(1, 2).contiguous(), axes.transpose(1, 2).contiguous()


def _roughness(curves: Tensor) -> Tensor:
    """Log sizes (B, 22, T, 6) of a curve's differences, and of what blurs take out of it."""
    time = torch.arange(curves.shape[2], device=curves.device)
    lag, eye = (time[:, None] - time).float(), torch.eye(len(time), device=curves.device)
    back, ahead = eye[(time - 1).clamp(min=0)] - eye, eye[(time + 1).clamp(max=len(time) - 1)] - eye
    bend = back + ahead
    blurs = [torch.softmax(-0.5 * (lag / width) ** 2, -1) - eye for width in (2, 7)]
    filtered = curves.transpose(2, 3) @ torch.cat([back, ahead - back, bend, bend @ bend, *blurs]).T
    return (filtered.square().sum(2) + 1e-8).log().unflatten(-1, (6, -1)).transpose(2, 3) / 4 + 2.5


class Layer(nn.Module):
    """Looks along time at one joint, across the joints in one frame, and at the window as a whole."""

    def __init__(self, dilation: int) -> None:
        super().__init__()
        self.dilation = dilation
        self.along, self.whole = nn.Linear(3 * WIDTH, WIDTH), nn.Linear(WIDTH, WIDTH, bias=False)
        self.across = nn.Parameter(torch.full((skeleton.COUNT, skeleton.COUNT), 0.02))

    def forward(self, x: Tensor) -> Tensor:
        padded, reach = fn.pad(x, (0, 0, self.dilation, self.dilation)), 2 * self.dilation
        seen = self.along(torch.cat([padded[:, :, :-reach], x, padded[:, :, reach:]], -1))
        seen = fn.silu(seen + self.whole(x.mean(2, keepdim=True)))
        return x + seen + (self.across @ seen.flatten(2)).view_as(seen)


class Gauge(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.read, self.joints = nn.Linear(_INPUTS, WIDTH), nn.Parameter(0.3 * torch.randn(skeleton.COUNT, 1, WIDTH))
        self.layers = nn.Sequential(*map(Layer, DILATIONS))
        self.write = nn.Linear(WIDTH, 1 + 2 * (1 + len(STENCILS)))
        nn.init.zeros_(self.write.weight)

    def forward(self, measured: Conditions, firmness: float = 1) -> Reading:
        """Frames without a key must lie on lines between the keys. A `firmness` over 1 smooths more than is best."""
        values, keyed = measured.values, measured.known[:, None, :, 2].expand(-1, skeleton.COUNT, -1)
        with torch.autocast(values.device.type, enabled=False):
            places, axes = tracks(values)
            local = values[..., ft.POSITIONS].unflatten(-1, (-1, 3))
            pose = [
                4 * (local - local[:, :, skeleton.CARRIERS]),
                ft.axes(values).flatten(3),
                local[..., 2:].clamp(max=1),
            ]
            rough = map(_roughness, (places, places - places[:, skeleton.CARRIERS], LEVER * axes))
            inputs = torch.cat([*rough, torch.cat(pose, -1).transpose(1, 2), ~keyed[..., None]], -1)
        hidden = self.read(inputs)
        told = self.write(self.layers(hidden + self.joints.to(hidden))).float()
        with torch.autocast(values.device.type, enabled=False):
            found = []
            for curves, weights in zip((places, axes), told[..., 1:].chunk(2, -1), strict=True):
                trust = torch.sigmoid(3 * weights[..., 0] + 2) * keyed + 1e-4
                stiffness = (8 * torch.tanh(0.4 * weights[..., 1:] + weights.new_tensor([-0.7, -0.2, 0]))).exp()
                found.append(smooth(curves, trust, stiffness * weights.new_tensor([1, firmness, firmness])))
            yaw = smooth(values[..., ft.YAW], trust[:, skeleton.PELVIS], stiffness[:, skeleton.PELVIS])
        return Reading(found[0], found[1], yaw, told[..., 0] - 4.5)
