"""Attacks, metrics, evaluation and training."""
