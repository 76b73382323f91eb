"""Single runs: finding them, sizing their shared GPUs, and keeping what staff attach to them."""
