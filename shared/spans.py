"""Stretches of frames."""

import numpy as np


def runs(mask: np.ndarray) -> np.ndarray:
    """Start and stop (N, 2) of each stretch of True."""
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)
