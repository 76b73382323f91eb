"""The groups that usage is booked to, the organization above them, and their names."""
