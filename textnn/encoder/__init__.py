"""A pretrained sentence encoder: fetching it, and running it on the CPU."""
