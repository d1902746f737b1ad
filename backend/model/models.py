"""The networks that a fill may need, each loaded on first use."""

from functools import cache

import torch

from motionfill.model.classifier import Classifier
from motionfill.model.network import Cleaner, Decoder, Prior
from motionfill.model.pair import Pair
from motionfill.model.weights import load_network, shipped


@cache
def shipped_classifier(kind: str, device: torch.device) -> Classifier:
    return load_network(shipped(kind), Classifier, device)


@cache
def shipped_cleaner(device: torch.device) -> Cleaner:
    return load_network(shipped("cleaner"), Cleaner, device)


@cache
def shipped_pair(device: torch.device) -> Pair:
    return load_network(shipped("pair"), Pair, device).requires_grad_(False)


@cache
def _shipped_decoder(kind: str, device: torch.device) -> Decoder:
    return load_network(shipped(kind), Decoder, device)


def network_for(sampler: str, prior: Prior) -> Prior | Decoder:
    """The network of one of `jobs.SAMPLERS`, on the prior's device."""
    return prior if sampler == "DIFFUSION" else _shipped_decoder(sampler.lower(), prior.mean.device)
