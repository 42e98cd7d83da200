"""Labelling by a person, with a model that learns meanwhile."""
