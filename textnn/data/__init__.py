"""Labelled examples and their checks."""
