"""Interactive labelling with active learning: a model retrains as the user answers."""
