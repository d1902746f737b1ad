"""The prior: a transformer over four-frame tokens that predicts the clean residual under rectified flow.

The diffusion state is a code for each frame, the residual's leading principal components. Its noise is correlated
in time. Both make the noise look like the residual, which is what lets a few steps give varied samples.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as fn

from motionfill.model import features as ft
from motionfill.model.conditions import TIMING, Conditions, Layout, lay_out
from motionfill.shared import skeleton

TOKEN = 4  # frames
DROPOUT = 0.14
NOISE_MEMORY = 12.0  # frames
OUTPUTS = ft.CHANNELS + len(ft.CONTACT_JOINTS)


@dataclass(frozen=True)
class Shape:
    width: int = 256
    layers: int = 8
    heads: int = 4
    hidden: int = 448
    code: int = 40


class Block(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.heads = shape.heads
        self.neighbours = nn.Parameter(torch.zeros(2, shape.width))
        self.qkv = nn.Linear(shape.width, 3 * shape.width, bias=False)
        self.merge = nn.Linear(shape.width, shape.width, bias=False)
        self.expand = nn.Linear(shape.width, 2 * shape.hidden)
        self.contract = nn.Linear(shape.hidden, shape.width, bias=False)
        nn.init.zeros_(self.merge.weight)
        nn.init.zeros_(self.contract.weight)

    def forward(self, x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
        q, k, v = self.qkv(fn.rms_norm(x, x.shape[-1:])).unflatten(-1, (3, self.heads, -1)).unbind(2)
        q, k = (_rotary(part, cos, sin) for part in (q, k))
        with torch.autocast(x.device.type, enabled=False):  # on short sequences fp32 is five times faster on a CPU
            q, k, v = (part.transpose(1, 2).float() for part in (q, k, v))
            seen = fn.scaled_dot_product_attention(q, k, v)
        x = x + self._sometimes(self.merge(seen.transpose(1, 2).flatten(2)))
        h = fn.rms_norm(x, x.shape[-1:])
        padded = fn.pad(h, (0, 0, 1, 1))
        gate, value = self.expand(h + self.neighbours[0] * padded[:, :-2] + self.neighbours[1] * padded[:, 2:]).chunk(
            2, -1
        )
        return x + self._sometimes(self.contract(fn.silu(gate) * value))

    def _sometimes(self, branch: Tensor) -> Tensor:
        """Dropout of whole tokens, which costs next to nothing on a CPU."""
        if not self.training:
            return branch
        return branch * ((torch.rand(*branch.shape[:2], 1, device=branch.device) > DROPOUT) / (1 - DROPOUT))


def _rotary(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    a, b = x.chunk(2, -1)
    return torch.cat([a * cos - b * sin, a * sin + b * cos], -1)


def _tokens(frames: Tensor) -> Tensor:
    return frames.reshape(len(frames), -1, TOKEN * frames.shape[-1])


class Prior(nn.Module):
    # Statistics of the training data.
    mean: Tensor
    spread: Tensor
    residual_spread: Tensor
    to_code: Tensor
    typical_offsets: Tensor

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.shape = shape
        self.register_buffer("mean", torch.zeros(ft.CHANNELS))
        self.register_buffer("spread", torch.ones(ft.CHANNELS))
        self.register_buffer("residual_spread", torch.ones(ft.CHANNELS))
        self.register_buffer("to_code", torch.zeros(ft.CHANNELS, shape.code))
        self.register_buffer("typical_offsets", torch.from_numpy(skeleton.TYPICAL_OFFSETS).float())
        self.read_keys = nn.Linear(TOKEN * (ft.POSE.stop - ft.POSE.start + ft.POSITIONS.stop + TIMING), shape.width)
        self.read_code = nn.Linear(TOKEN * shape.code, shape.width, bias=False)
        self.read_level = nn.Linear(8, shape.width, bias=False)
        # Every optional condition is a branch that starts at zero and adds nothing when absent.
        self.read_body = nn.Linear(3 * skeleton.COUNT, shape.width, bias=False)
        self.read_pins = nn.Linear(TOKEN * 5 * skeleton.COUNT, shape.width, bias=False)
        self.blocks = nn.ModuleList(Block(shape) for _ in range(shape.layers))
        self.write = nn.Linear(shape.width, 2 * TOKEN * OUTPUTS, bias=False)
        for branch in (self.read_body, self.read_pins, self.write):
            nn.init.zeros_(branch.weight)

    def lay_out(self, conditions: Conditions) -> Layout:
        return lay_out(conditions, self.mean)

    def embed(self, layout: Layout) -> Tensor:
        """Tokens (B, T / 4, width) for all that stays the same while a window is denoised."""
        base, given = layout.base, layout.conditions
        moving = base[..., : ft.POSITIONS.stop]
        step = moving.diff(dim=1, prepend=moving[:, :1])
        step = torch.cat([ft.turn(step[..., ft.TRAVEL], -base[..., ft.YAW]), step[..., 2:]], -1)
        pose = ((base - self.mean) / self.spread)[..., ft.POSE]
        tokens = self.read_keys(_tokens(torch.cat([pose, torch.asinh(step * 80), 2 * layout.timing], -1)))
        body = ((given.offsets - self.typical_offsets) / 0.04).clamp(-2, 2)
        tokens = tokens.float() + self.read_body(body.flatten(1))[:, None]

        rows = layout.pin_rows
        if not len(rows):
            return tokens
        pins = [torch.asinh(layout.pull * 10), given.pinned[rows, ..., None], 5 * given.noise[rows, ..., None].sqrt()]
        return tokens.index_add(0, rows, self.read_pins(_tokens(torch.cat(pins, -1).flatten(2))).float())

    def forward(self, tokens: Tensor, code: Tensor, level: Tensor) -> tuple[Tensor, Tensor]:
        """The clean residual (B, T, CHANNELS) and contact logits (B, T, 4), from a code at noise `level` (B,).

        At level 1 the code is ignored, and the result is the most likely motion.
        """
        level = level[:, None, None]
        useful = (1 - level) / ((1 - level) ** 2 + level**2)
        phases = (1 - level) * level.new_tensor([1.5, 3, 6, 12])
        x = tokens + self.read_code(_tokens(code * useful))
        x = x + self.read_level(torch.cat([phases.sin(), 1 - phases.cos()], -1))
        half = self.shape.width // self.shape.heads // 2
        rates = 1.5 * 200 ** -(torch.arange(half, device=x.device) / half)
        angles = torch.arange(x.shape[1], device=x.device)[:, None, None] * rates
        cos, sin = angles.cos(), angles.sin()
        for block in self.blocks:
            x = block(x, cos, sin)
        # Each token writes two tokens' worth of frames, overlapping its neighbours, so no seam shows between them.
        early, own, late = (
            self.write(fn.rms_norm(x, x.shape[-1:]))
            .float()
            .split([TOKEN // 2 * OUTPUTS, TOKEN * OUTPUTS, TOKEN // 2 * OUTPUTS], -1)
        )
        overlap = torch.cat([fn.pad(late, (0, 0, 1, 0))[:, :-1], fn.pad(early, (0, 0, 0, 1))[:, 1:]], -1)
        frames = (own + overlap).reshape(len(x), -1, OUTPUTS)
        return frames[..., : ft.CHANNELS] * self.residual_spread, 4 * frames[..., ft.CHANNELS :]

    def code(self, residual: Tensor) -> Tensor:
        return residual @ self.to_code

    def noise(self, count: int, length: int, generator: torch.Generator) -> Tensor:
        """Drawn on the CPU, so that a seed means the same noise on every device."""
        time = torch.arange(length)
        shaping = torch.linalg.cholesky(torch.exp(-(time[:, None] - time).abs() / NOISE_MEMORY))
        return (shaping @ torch.randn(count, length, self.shape.code, generator=generator)).to(self.mean.device)
