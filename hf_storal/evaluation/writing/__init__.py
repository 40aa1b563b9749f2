"""Scores of written morals and stories."""
