"""A month's pipeline, from the sources' charges to lines and credits, and what is remembered of it."""
