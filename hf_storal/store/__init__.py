"""What hf-storal keeps on disk, and the one way that it is written, recognised and replaced."""
