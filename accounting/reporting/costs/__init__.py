"""What one group's month costs: where it is heading, and why it differs from the month before."""
