"""What is left of each allocation, and when it will run out."""
