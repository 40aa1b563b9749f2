"""Language, words, and the overlap between texts."""

from hf_storal.moves import moved_names

__getattr__ = moved_names(__name__)
