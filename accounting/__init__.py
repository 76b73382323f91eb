"""What scheduler records mean for the site."""
