"""The stage: a small world of our own making, path-traced by Mitsuba 3."""
