"""The error that users can fix."""


class InputError(ValueError):
    """Bad input or wrong usage. The message names the place, the cause and the remedy."""
