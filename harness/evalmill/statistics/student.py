"""Student's t for whole degrees of freedom. Importing scipy would cost more than a report."""

import functools
import math

# Past this the distribution is normal to three digits, and the series below only gets longer.
_MOST_DEGREES = 1000


def two_sided_p(t: float, degrees: int) -> float:
    """P(|T| >= t), by the finite series of Abramowitz and Stegun, 26.7.3 and 26.7.4."""
    degrees = min(degrees, _MOST_DEGREES)
    angle = math.atan(abs(t) / math.sqrt(degrees))
    sine, cosine = math.sin(angle), math.cos(angle)
    odd = degrees % 2
    term, series = (cosine if odd else 1.0), 0.0
    for power in range(odd, degrees - 1, 2):
        series += term
        term *= cosine * cosine * (power + 1) / (power + 2)
    inside = (angle + sine * series) * 2 / math.pi if odd else sine * series
    # The subtraction resolves nothing smaller, and a p-value of zero would be a false claim.
    return min(1.0, max(1e-12, 1 - inside))


@functools.lru_cache(maxsize=256)
def critical_value(alpha: float, degrees: int) -> float:
    """The t whose two-sided p-value is alpha."""
    low, high = 0.0, math.pi / 2
    for _ in range(55):
        middle = (low + high) / 2
        if two_sided_p(math.tan(middle), degrees) > alpha:
            low = middle
        else:
            high = middle
    return math.tan(high)
