"""Whatever ranks candidates."""
