"""A fast, accurate text classifier."""

__version__ = "0.1.0"
