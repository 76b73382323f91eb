"""Running a site: backups, health and metrics."""
