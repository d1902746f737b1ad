"""Teach the pair model: its planner, and its network, which starts as the prior."""

import numpy as np
import torch
from torch import Tensor, nn

from motionfill.model import features as ft
from motionfill.model import pair
from motionfill.model.conditions import TOKEN
from motionfill.model.pair import Pair
from motionfill.shared import skeleton
from motionfill.training.losses import motion_loss
from motionfill.training.objectives import reduced
from motionfill.training.pairs import Couples, Pairs
from motionfill.training.windows import Windows

CONTINUED_SHARE, STARTED_SHARE = 0.3, 0.25  # of windows: shown their first frames, and shown only where they start
PATH_DRAWS = 4  # noises for each window's path, since the planner costs next to nothing


def _on(device: torch.device, couples: Couples) -> Couples:
    return Couples(*(part.to(device) for part in vars(couples).values()))


class Pairing(nn.Module):
    def __init__(self, network: Pair, pairs: Pairs) -> None:
        super().__init__()
        self.network, self.pairs = network, pairs

    def draw(self, windows: Windows, frames: int, rng: np.random.Generator) -> tuple[Couples, np.random.Generator]:
        length = min(int(rng.integers(4, 12)) * pair.EVERY + TOKEN, pair.LONGEST)
        return _on(self.network.mean.device, self.pairs.draw(max(frames // length, 2), length, rng)), rng

    def _path_loss(self, batch: Couples, continued: Tensor, rng: np.random.Generator) -> Tensor:
        state, planner = pair.path_state(batch.own, batch.pivot), self.network.planner
        started = ~batch.seen | torch.from_numpy(rng.random(len(state)) < STARTED_SHARE).to(continued)
        known = (torch.arange(state.shape[1]).to(state) < torch.where(continued, 2, started.long())[:, None])[..., None]
        tokens = planner.embed(batch.pivot, batch.seen, batch.interaction, state, known).repeat(PATH_DRAWS, 1, 1)
        state = state.repeat(PATH_DRAWS, 1, 1)
        noise = self.network.shaped(torch.from_numpy(rng.standard_normal(state.shape)).to(state))
        level = torch.from_numpy((1.1 * rng.random(len(state))).clip(0, 1)).to(state)
        miss = planner(tokens, torch.lerp(state, noise, level[:, None, None]), level) - state
        return miss.abs().mean() + 0.5 * miss.square().mean() + 3 * miss.diff(dim=1).abs().mean()

    def learn(self, drawn: tuple[Couples, np.random.Generator]) -> float:
        (batch, rng), network = drawn, self.network
        count, length = batch.own.shape[:2]
        continued = torch.from_numpy(rng.random(count) < CONTINUED_SHARE).to(batch.seen)
        layout = network.lay_out(pair.along(batch.own, batch.offsets, continued))
        level = torch.from_numpy((1.25 * rng.random(count) ** 0.7).clip(0, 1)).to(batch.own)
        noise = network.noise(count, length, torch.Generator().manual_seed(int(rng.integers(2**62))))
        code = torch.lerp(network.code(layout.residual(batch.own)), noise, level[:, None, None])
        with reduced(code.device):
            residual, logits = network(
                network.with_partner(layout, batch.pivot, batch.seen, batch.interaction), code, level
            )
        hands = code.new_zeros(skeleton.COUNT).index_fill(0, torch.tensor(skeleton.WRISTS).to(code.device), 2)
        weight = batch.weight[:, None] * (layout.scale[..., 2] > 0)
        loss = motion_loss(layout.motion(residual), logits, batch.own, ft.planted(batch.own), weight, hands)
        (loss + 0.3 * self._path_loss(batch, continued, rng)).backward()
        return loss.item()

    @torch.no_grad()
    def validate(self, network: Pair) -> dict[str, float]:
        """Mean joint error, in cm, of the one-step prediction along the true waypoints."""
        figures = {}
        for name, held_out in (("pairs set aside", bool(self.pairs.captured[True])), ("training's mix", False)):
            batch = _on(
                network.mean.device, self.pairs.draw(128, 6 * pair.EVERY + TOKEN, np.random.default_rng(0), held_out)
            )
            layout = network.lay_out(pair.along(batch.own, batch.offsets, torch.zeros_like(batch.seen)))
            made = layout.motion(
                network.likeliest(network.with_partner(layout, batch.pivot, batch.seen, batch.interaction))[0]
            )
            figures[f"cm, {name}"] = round(
                100 * (ft.world_positions(made) - ft.world_positions(batch.own)).norm(dim=-1).mean().item(), 3
            )
        return figures
