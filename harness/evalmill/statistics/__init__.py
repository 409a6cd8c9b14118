"""Estimates over problems, never over pooled samples."""

from evalmill.statistics.estimates import Estimate, Gain, estimate_gain, estimate_rate, pass_at_k

__all__ = ["Estimate", "Gain", "estimate_gain", "estimate_rate", "pass_at_k"]
