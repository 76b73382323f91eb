"""IBM LoadLeveler."""
