"""The CARLA client."""
