"""The set: its surfaces, the ways through it, and what it tells a sampler."""
