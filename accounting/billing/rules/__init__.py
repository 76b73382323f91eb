"""The rules that staff set: their kinds, checks and snapshots, all below pricing."""
