"""The browser page, and the JSON routes beside it."""
