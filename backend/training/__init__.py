"""Training the prior."""
