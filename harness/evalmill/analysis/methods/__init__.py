"""pass@1 against tokens: each method, asking again at equal tokens, and the ceiling."""

from evalmill.analysis.methods.curve import Curve, curves_of

__all__ = ["Curve", "curves_of"]
