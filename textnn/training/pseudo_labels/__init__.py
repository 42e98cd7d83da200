"""Pseudo-labels for unlabelled texts. docs/method.md has the method and its reasons."""
