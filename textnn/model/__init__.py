"""A trained model, its file, and shrinking it."""
