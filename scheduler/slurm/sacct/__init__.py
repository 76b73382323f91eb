"""The text that `sacct` prints."""
