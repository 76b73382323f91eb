"""Loads and withdraws reports of storage."""
