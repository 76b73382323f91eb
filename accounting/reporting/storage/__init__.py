"""Reports on storage: what was held over time, and how the file systems stand today."""
