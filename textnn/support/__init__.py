"""Helpers that belong to no stage: errors, messages, threads, signals and options."""
