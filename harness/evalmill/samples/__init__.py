"""Reading samples that were made elsewhere, and grading many of them at once."""
