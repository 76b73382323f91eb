"""The routes of closings, statements, charges so far, and what-if."""
