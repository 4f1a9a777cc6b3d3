"""The gdb extension. It runs in gdb's own Python, and never calls into the stopped program."""
