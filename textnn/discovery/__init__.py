"""Finds candidate classes in unlabelled texts."""
