"""The admin of the kinds of rule."""
