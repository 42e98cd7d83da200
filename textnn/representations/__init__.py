"""Representations of texts that need no labels, for `discover` and for learning from a corpus."""
