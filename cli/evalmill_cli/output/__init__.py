"""Reports, traces and exports on their way to the terminal or a file."""
