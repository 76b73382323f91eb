"""The hardware that was there to be used: nodes, capacities and downtime."""
