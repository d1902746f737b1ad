"""Errors meant for people."""


class MotionFillError(Exception):
    """Something the user can put right. The message names the cause and the remedy."""


class Cancelled(Exception):
    """Raised from a progress callback to abandon the job."""
