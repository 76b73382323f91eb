"""The tables of sums, and what runs add to them in resource-seconds and service units."""
