"""Reads the CSV and XLSX tables that staff keep: funding, allocations and the like."""
