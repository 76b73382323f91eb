"""The usage report: one query and one result behind the command, the page and the API."""
