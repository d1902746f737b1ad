"""Multi-criteria guidance: an evolutionary search for candidates that differ, over any sampler."""
