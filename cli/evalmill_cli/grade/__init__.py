"""The work behind `evalmill grade`."""
