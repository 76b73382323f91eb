"""The history of backfill's plans, and how well they held. It never changes usage."""
