"""The commands of the `hpcreport` program, which only read arguments and print results."""
