"""Trains a model from labelled examples."""
