"""From a raw sample to motion worth keeping: smooth through the keys, with feet that stay planted."""
