"""The VAE and GAN samplers. A child has its parent's latent, mixed with a fresh one."""

from torch import Tensor

from motionfill.model import features as ft
from motionfill.model.network import Decoder
from motionfill.samplers.cued import CuedSampler
from motionfill.samplers.descent import descend

FITTING_STEPS = 20


class Latent(CuedSampler):
    backbone: Decoder

    def _make(self, tokens: Tensor, parents: Tensor | None, change: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        latent = self.backbone.noise(len(tokens), self.layout.base.shape[1], self.generator)
        if parents is not None:
            latent = change[:, None] * latent + (1 - change[:, None] ** 2).sqrt() * parents
        residual, logits = self.backbone(tokens, latent)
        return residual, logits, latent

    def _state_of(self, tokens: Tensor, motion: Tensor) -> Tensor:
        latent, joints = 0.3 * self.backbone.noise(1, motion.shape[1], self.generator), ft.world_positions(motion)

        def cost() -> Tensor:
            made = ft.world_positions(self.layout.motion(self.backbone(tokens, latent)[0]))
            return (made - joints).abs().mean() + 2e-3 * (latent**2).mean()

        descend([latent], [0.25], cost, FITTING_STEPS)
        return latent
