"""What every subject builds on, and what knows none of them."""
