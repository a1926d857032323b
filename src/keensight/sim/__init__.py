"""Sensor streams with ground truth, from CARLA or from the path-traced stage."""
