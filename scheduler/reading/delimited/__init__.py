"""Tables of text in which nothing is escaped, as Slurm's commands print them."""
