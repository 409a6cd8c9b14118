"""The unbiased pass@k of one problem (Chen et al., 2021)."""

from math import comb

DEFAULT_KS = (1, 2, 5, 10, 20, 100)


def pass_at_k(samples: int, correct: int, k: int) -> float:
    """The chance that k of the samples, drawn without replacement, hold a correct one."""
    if not 0 <= correct <= samples:
        raise ValueError(f"{correct} of {samples} samples cannot be correct.")
    if not 1 <= k <= samples:
        raise ValueError(f"pass@{k} needs k between 1 and the number of samples, {samples}.")
    draws = comb(samples, k)
    # Whole numbers until the one division, so that nothing overflows or cancels.
    return (draws - comb(samples - correct, k)) / draws
