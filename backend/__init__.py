"""MotionFill: natural motion between key poses."""
