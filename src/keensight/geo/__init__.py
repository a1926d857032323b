"""From pixels to places: poses, rays to the ground, sightings and map formats."""
