"""The explorer, capacity and waste pages, and explorer views that are e-mailed."""
