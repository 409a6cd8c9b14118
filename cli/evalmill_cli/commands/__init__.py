"""One module a command, or a family of them.

`--help` imports them all, so each imports the heavy libraries inside its functions.
"""
