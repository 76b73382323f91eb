"""Admin pages that draw on usage, billing and imports together."""
