"""Questions about rates that are not yet set: what they would have cost, and which would recover a sum."""
