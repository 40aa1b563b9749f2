"""Objectives, batching, the Trainer subclasses, and the running of one stage."""
