"""The built-in selectors as a sweep names them. pyproject.toml registers each."""
