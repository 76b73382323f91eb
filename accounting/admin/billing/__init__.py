"""The pages of closings, statements, budgets and what-if."""
