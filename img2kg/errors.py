"""The one exception that carries a message for the user."""


class Img2kgError(Exception):
    """A failure that the user can act on. Its message names the input and the cause."""
