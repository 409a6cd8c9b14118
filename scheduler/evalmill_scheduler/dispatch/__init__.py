"""The scheduler's loop: which runs go out, and recording what comes back."""
