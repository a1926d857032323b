"""Training, with or without an adversary."""
