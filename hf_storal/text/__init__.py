"""Language, words, and the stories that repeat one another."""
