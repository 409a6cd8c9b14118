"""Every figure, comparison and warning of a sweep file, as plain data."""
