"""The runs that a worker holds, from a ticket to a record."""
