class Error(Exception):
    """A trace cannot be written, read or compared. The message names the cause and the way out."""

    __module__ = "stagescope"
