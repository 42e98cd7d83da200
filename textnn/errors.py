"""The error that users are meant to read."""


class TextnnError(ValueError):
    """Bad input or a failed run. The message names the place, the cause and the remedy."""
