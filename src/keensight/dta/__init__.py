"""Camouflage tests: whether paint alone hides a vehicle from a detector, and training that away."""
