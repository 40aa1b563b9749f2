"""Language, words, and the overlap between texts."""
