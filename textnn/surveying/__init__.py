"""Estimates what unlabelled texts hold, from a model's answers and what its validation showed."""
