"""File systems, the pictures that quota reports give of them, and what each owner held on each day."""
