"""One group's part of the statements, for its leaders. It holds nothing of another group."""
