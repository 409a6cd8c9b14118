"""Two cells, paired on their common problems."""
