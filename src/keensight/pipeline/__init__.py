"""Stages in a row, from a camera's frames to sinks."""
