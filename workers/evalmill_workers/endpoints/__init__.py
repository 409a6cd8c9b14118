"""The request path: from a prompt to a reply, within an endpoint's limits."""
