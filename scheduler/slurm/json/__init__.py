"""The JSON of `sacct`, `squeue`, `sinfo` and slurmrestd. It is decoded by shape, not by version."""
