"""Reports laid out from `evalmill.analysis`: as blocks of text and tables, and as a page."""
