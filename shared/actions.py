"""The kinds of action that label a candidate, and that a hint can ask for."""

# Trained models depend on this order. Neighbours are alike, since the guidance spreads candidates along it.
ACTIONS = (
    "lie", "sit", "crouch", "bend", "stand", "gesture", "reach", "strike",
    "kick", "dance", "turn", "sidestep", "back", "walk", "run", "jump",
)  # fmt: skip
