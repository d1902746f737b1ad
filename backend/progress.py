"""A job tells a function the share of it that is done. That function may raise, to abandon the job."""

from collections.abc import Callable

Progress = Callable[[float], None]


def unwatched(share: float) -> None:
    pass


def part(progress: Progress, start: float, share: float) -> Progress:
    """For a stage that takes `share` of the job, from `start`."""
    return lambda done: progress(start + share * done)
