"""The error that means "the user can fix this"."""


class UserError(ValueError):
    """A mistake in the user's input. The command line prints it as one line, with no traceback.

    Args:
        message: One line that names the file, the row and the cause.

    Example:
        ```python
        try:
            read_choices("stories.csv")
        except UserError as error:
            print(error)
        ```
    """
