"""The one import operation, its bulk writers and its log."""
