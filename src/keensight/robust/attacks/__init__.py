"""Attacks on detectors. Each gives whole pixel levels and leaves the padding alone."""
