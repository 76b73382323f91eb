"""hpcreport beside its peers. Run it with `bin/benchmark`."""
