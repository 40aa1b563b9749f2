"""One `datasets` builder for each data set that is known by name."""
