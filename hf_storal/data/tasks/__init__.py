"""Rows made from other rows: CPT, PREF, ablations and held-out text."""
