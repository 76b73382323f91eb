"""The routes of closings, statements, charges so far, budgets and what-if."""
