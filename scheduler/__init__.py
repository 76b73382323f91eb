"""What each scheduler said: readers, their mirrors, and neutral runs derived from them."""
