"""What happened in one run, in the words that the terminal and the page share."""
