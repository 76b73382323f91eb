"""The review of a month's drafts by the groups, before it is closed."""
