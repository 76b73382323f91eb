"""The annual report: its figures, and its pages."""
