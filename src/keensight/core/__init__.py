"""The types and maths that all other packages share."""
