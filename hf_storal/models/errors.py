"""Kept apart from the package's own error, because these files also run without the package."""


class ModelError(ValueError):
    """A checkpoint or a row that the model cannot use."""
