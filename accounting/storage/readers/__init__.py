"""Reads quota reports and tables of storage, as they are printed."""
