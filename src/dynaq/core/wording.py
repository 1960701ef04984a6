"""Numbers as every table, verdict and report words them."""

import math


def brief(value: float | None, digits: int = 4) -> str:
    """At least `digits` significant digits, with no exponent for a large number.

    >>> brief(0.123456), brief(-0.0), brief(123456.7), brief(math.nan)
    ('0.1235', '0', '123,457', '-')
    """
    if value is None or math.isnan(value):
        return "-"
    return f"{value:,.0f}" if abs(value) >= 10 ** (digits - 1) else f"{value + 0:.{digits}g}"


def counted(count: int, noun: str) -> str:
    """
    >>> counted(1, "run"), counted(1000, "run")
    ('1 run', '1,000 runs')
    """
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
