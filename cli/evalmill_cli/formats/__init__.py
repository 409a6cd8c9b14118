"""Telling what a file is, and reading the replies in the files of other tools."""
