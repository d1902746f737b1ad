"""The jobs that the backend does, on the GPU if it can and on the CPU if that fails."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from motionfill.cleanup.clean import clean
from motionfill.fill import fill
from motionfill.group.perform import perform
from motionfill.group.prompts import understand
from motionfill.model.models import shipped_pair
from motionfill.model.network import Prior
from motionfill.model.weights import load_prior
from motionfill.progress import Progress
from motionfill.shared.cleaning import CleanRequest
from motionfill.shared.grouping import GroupRequest, PromptRequest
from motionfill.shared.jobs import FillResult
from motionfill.shared.messages import Request, Result


class Service:
    """`reading` replaces the folder and the permission in each prompt, where the client is on another machine."""

    def __init__(self, weights: Path | None, reading: tuple[str, bool] | None = None) -> None:
        self.weights, self.reading, self.prior = weights, reading, load_prior(weights)
        self.spare: Prior | None = None

    def _work(self, prior: Prior, request: Request, progress: Progress, early: Any) -> Result:
        if isinstance(request, PromptRequest):
            return understand(PromptRequest(request.text, *self.reading) if self.reading else request)
        if isinstance(request, GroupRequest):
            return perform(shipped_pair(prior.mean.device), request, progress)
        if isinstance(request, CleanRequest):
            return clean(prior, request, progress)
        return fill(prior, request, progress, early)

    def __call__(self, request: Request, progress: Progress, early: Any) -> Result:
        try:
            return self._work(self.prior, request, progress, early)
        except RuntimeError as error:  # what torch raises for a GPU that is full, or lacks an operation
            if self.prior.mean.is_cpu and not isinstance(error, torch.OutOfMemoryError):
                raise
            cause = "ran out of memory" if isinstance(error, torch.OutOfMemoryError) else "failed"
            print(f"The GPU {cause}: {error}", file=sys.stderr)
        torch.cuda.empty_cache()
        self.spare = self.spare or load_prior(self.weights, torch.device("cpu"))
        result = self._work(self.spare, request, progress, lambda _: None)
        if isinstance(result, FillResult):
            warning = (
                f"The GPU {cause}, so this was made on the CPU. Close what else uses it, or run motionfill doctor."
            )
            result = replace(result, warnings=[*result.warnings, warning])
        return result
