"""The shapes of query that several panels share."""

PERCENTILES = {"p50": 0.5, "p95": 0.95, "p99": 0.99}


def total(expression: str, by: str = "") -> str:
    return f"sum by ({by}) ({expression})" if by else f"sum({expression})"


def per_second(counter: str, by: str = "") -> str:
    """The rate is taken before the sum, so that a restart resets only its own series."""
    return total(f"rate({counter}[$__rate_interval])", by)


def quantile(fraction: float, histogram: str, labels: str = "", by: str = "") -> str:
    buckets = per_second(f"{histogram}_bucket{labels}", f"le, {by}" if by else "le")
    return f"histogram_quantile({fraction}, {buckets})"


def percentiles(histogram: str, labels: str = "") -> dict[str, str]:
    return {name: quantile(part, histogram, labels) for name, part in PERCENTILES.items()}
