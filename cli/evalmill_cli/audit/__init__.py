"""The work behind `evalmill check`."""
