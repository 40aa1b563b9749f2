"""Rows made from other rows: CPT, PREF, ablations and held-out text."""

from hf_storal.moves import moved_names

__getattr__ = moved_names(__name__)
