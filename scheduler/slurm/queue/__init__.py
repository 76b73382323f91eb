"""Snapshots of the queue. They feed the mirror and the backfill history, never usage."""
