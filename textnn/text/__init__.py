"""Texts as buffers, their tokens and terms, and the index of keys."""
