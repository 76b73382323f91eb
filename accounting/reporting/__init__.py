"""Reports that combine usage with costs, capacity and who may see them."""
