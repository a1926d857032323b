"""Search and rescue: integral images, and people found in them without labels."""
