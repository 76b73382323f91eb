class Refused(Exception):
    """A whole file is not loaded. The message gives the cause and, where there is one, the fix."""
