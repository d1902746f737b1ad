"""Gradient descent on a sampler's inputs."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.optim.adam import adam

from motionfill.progress import Progress, unwatched


def descend(
    variables: list[Tensor], rates: list[float], cost: Callable[[], Tensor], rounds: int, progress: Progress = unwatched
) -> None:
    """Adam, in place, with rates that fall to nothing. It stops when there is no cost left."""
    # The optimiser's class imports torch's compiler, which takes seconds; its function does not.
    states = [
        ([torch.zeros_like(one)], [torch.zeros_like(one)], list[Tensor](), [torch.zeros(())]) for one in variables
    ]
    for done in range(rounds):
        progress(done / rounds)
        with torch.enable_grad():
            wanted = [variable.requires_grad_() for variable in variables]
            if (total := cost().sum()) < 1e-4:
                break
            gradients = torch.autograd.grad(total, wanted)
        for variable, gradient, state, rate in zip(variables, gradients, states, rates, strict=True):
            adam(
                [variable.requires_grad_(False)], [gradient], *state, lr=rate * min(1, 1.7 * (1 - done / rounds)),
                beta1=0.7, beta2=0.9, eps=1e-8, weight_decay=0, amsgrad=False, maximize=False,
            )  # fmt: skip
    for variable in variables:
        variable.requires_grad_(False)
