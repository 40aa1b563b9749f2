"""Reading files, and building the data sets that stages train on."""
