"""Stored pickles of models and estimators name `textnn.storage.loads`, so it stays here."""

from textnn.model.model import loads

__all__ = ["loads"]
