"""Model loading, back ends, decoding, tiling and tracking."""
