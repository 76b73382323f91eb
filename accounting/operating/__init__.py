"""Running a site: backups, health, upkeep, and the operations that span several subjects."""
