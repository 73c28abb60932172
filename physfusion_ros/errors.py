"""The error that doors show to users as one message, without a traceback."""


class InputError(ValueError):
    """A file, message or setting that cannot be used. The text names the cause."""
