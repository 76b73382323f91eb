"""Sources that are collected on a schedule: files, programs and web services."""
