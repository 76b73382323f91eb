"""The routes of the kinds of rule."""
