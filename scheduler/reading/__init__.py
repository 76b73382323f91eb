"""What the readers share: text, compression, JSON, times, delimited tables and host lists."""
