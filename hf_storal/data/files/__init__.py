"""A user's file to rows: formats, columns and labels."""
