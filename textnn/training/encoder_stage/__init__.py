"""Trains the part of a model that reads a pretrained encoder."""
