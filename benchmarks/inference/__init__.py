"""Inference beside its peers; see docs/speed.md."""
