"""People and their organization: loading names, renaming, forgetting, and a user's own usage."""
