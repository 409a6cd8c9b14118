"""Numbers as text, such that rounding never says what the number does not."""

from evalmill.analysis.costs import ReasoningCost
from evalmill.statistics import Estimate, Gain
from evalmill.wording import counted

UNKNOWN = "unknown"
DIRECTIONS = {1: "better", 0: "unclear", -1: "worse"}


def rate(value: float) -> str:
    return f"{value:.3f}"


def signed(value: float) -> str:
    """With more digits where three would hide which side of zero it is on."""
    if abs(value) < 1e-12:
        return "0.000"
    for digits in (3, 4, 5):
        if round(value, digits):
            return f"{value:+.{digits}f}"
    return f"{value:+.0e}"


def interval(low: float, high: float, *, sign: bool = False) -> tuple[str, str]:
    show = signed if sign else rate
    ends, digits = (show(low), show(high)), 3
    while ends[0] == ends[1] and low != high:
        digits += 1
        pattern = f"{'+' if sign else ''}.{digits}f"
        ends = format(low, pattern), format(high, pattern)
    return ends


def _mean(estimate: Estimate) -> str:
    return signed(estimate.mean) if isinstance(estimate, Gain) else rate(estimate.mean)


def with_se(estimate: Estimate) -> str:
    mean = _mean(estimate)
    return mean if estimate.se is None else f"{mean} ±{estimate.se:.3f}"


def with_interval(estimate: Estimate, *, se: bool = True) -> str:
    """A difference has one interval: the corrected one, which its conclusion rests on."""
    ends = estimate.corrected if isinstance(estimate, Gain) else estimate
    low, high = interval(ends.low, ends.high, sign=isinstance(estimate, Gain))
    return f"{with_se(estimate) if se else _mean(estimate)} [{low}, {high}]"


def p_value(p: float) -> str:
    if p < 0.001:
        return "p<0.001"
    digits = 2 if p >= 0.1 else 3
    while round(p, digits) == 0.05 and p != 0.05:
        digits += 1
    return f"p={p:.{digits}f}"


def evidence(gain: Gain) -> str:
    """The interval and p-value that a conclusion rests on."""
    corrected = gain.corrected
    low, high = interval(corrected.low, corrected.high, sign=True)
    text = f"95% interval {low} to {high}, {p_value(corrected.p_value)}"
    if corrected.comparisons > 1:
        text += f", both corrected for {corrected.comparisons} comparisons"
    return text


def change(gain: Gain) -> str:
    return f"pass@1 differs by {signed(gain.mean)}, {evidence(gain)}"


def detectable(gain: Gain) -> str:
    """The figure stops at 1, the whole range, where not even that would be found."""
    return rate(gain.detectable) if gain.detectable < 1 else "nothing"


def could_be_missed(gain: Gain, what: str) -> str:
    if gain.detectable < 1:
        return f"{what} under about {rate(gain.detectable)} could be missed"
    return f"with {counted(gain.problems, 'problem')}, {what} of any size could be missed"


def share(count: int, total: int) -> str:
    return f"{count:,} of {total:,}" + (f" ({count / total:.1%})" if total else "")


def tokens(amount: float | None) -> str:
    return UNKNOWN if amount is None else f"{amount:,.0f}"


def reasoning_tokens(cost: ReasoningCost) -> str:
    return tokens(cost.tokens) + " (estimated)" * (cost.estimated and cost.tokens is not None)


def dollars(amount: float | None) -> str:
    if amount is None:
        return UNKNOWN
    digits = 2
    while 0 < amount < 10 ** (1 - digits) and digits < 12:
        digits += 1
    return f"${amount:,.{digits}f}"


def seconds(amount: float | None) -> str:
    if amount is None:
        return UNKNOWN
    return f"{amount * 1000:.3g} ms" if amount < 0.9995 else f"{amount:,.1f} s"
