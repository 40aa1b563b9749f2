"""The error that means "the user can fix this"."""


class UserError(ValueError):
    """A mistake in the user's input. The command line prints it as one line, with no traceback."""
