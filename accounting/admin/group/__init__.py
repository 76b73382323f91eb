"""A group's page: its first view, its tabs, and why its bill has changed."""
