"""The error that users are meant to read."""


class TextnnError(ValueError):
    """Bad input or a failed run. The message names the place, the cause and the remedy.

    Messages name options as flags. `textnn.keywords` rewords them for a Python caller.
    """

    def __init__(self, message: str = "") -> None:
        super().__init__(message)
        self.in_shell = message
