"""Changes to the rules: the one operation that applies them, and their effect on closed months."""
