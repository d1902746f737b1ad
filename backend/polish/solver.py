"""Least squares over time, in time linear in the number of frames."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import solveh_banded

_STENCILS = ((1,), (-1, 1), (1, -2, 1))


class Wish(NamedTuple):
    """That a curve's values (order 0), steps (1) or bends (2) equal `target`, (T - order, C) or a scalar."""

    order: int
    weight: np.ndarray | float
    target: np.ndarray | float = 0.0


def solve(fixed: np.ndarray, width: int, *wishes: Wish) -> np.ndarray:
    """The curve (T, width) that best meets the wishes and is zero on the `fixed` frames (T,)."""
    length = len(fixed)
    bands, right = np.zeros((3, length)), np.zeros((length, width))
    for order, weight, target in wishes:
        rows = length - order
        weights = np.broadcast_to(weight, rows)
        for i, a in enumerate(_STENCILS[order]):
            right[i : i + rows] += a * weights[:, None] * target
            for j, b in enumerate(_STENCILS[order][i:]):
                bands[j, i : i + rows] += a * b * weights
    for band in (1, 2):
        bands[band, : length - band] *= ~(fixed[band:] | fixed[:-band])
    bands[0, fixed], right[fixed] = 1, 0
    return solveh_banded(bands, right, lower=True, check_finite=False)


def solve_above(least: np.ndarray, firmness: float, fixed: np.ndarray, *wishes: Wish) -> np.ndarray:
    """Like `solve` for one curve (T, 1), which is pushed up with weight `firmness` where it falls below `least`."""
    curve, below = solve(fixed, 1, *wishes), np.zeros(len(fixed), bool)
    for _ in range(3):
        below |= (curve < least - 1e-4)[:, 0]
        curve = solve(fixed, 1, *wishes, Wish(0, firmness * below, least))
    return curve


def through_fixed(values: np.ndarray, fixed: np.ndarray, otherwise: float = 0) -> np.ndarray:
    """Straight lines through the values (T,) on the fixed frames, if there are any."""
    if not fixed.any():
        return np.full(len(values), otherwise)
    return np.interp(np.arange(len(values)), np.flatnonzero(fixed), values[fixed])
