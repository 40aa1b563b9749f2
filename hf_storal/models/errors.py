"""Kept apart from the package's own error, because these files also run without the package."""


class ModelError(ValueError):
    """A checkpoint or a row that the model cannot use.

    Args:
        message: One line that names the row or the checkpoint, and the cause.

    Example:
        ```python
        try:
            pipeline({"story": "", "candidates": ["Keep going.", "Share."]})
        except ModelError as error:
            print(error)
        ```
    """
