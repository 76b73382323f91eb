"""Signing in and what a user may see: directories, tokens, roles and the one visibility rule."""
