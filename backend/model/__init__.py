"""The masked-motion prior: what it sees, the network, and its weights file."""
