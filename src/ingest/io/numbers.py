"""Writes numbers for people, without rounding a part up to all or down to none."""


def number(value: float) -> str:
    """Return a number with separators. A small fraction has four digits, and stays a fraction."""
    if value == int(value) or abs(value) >= 1000:
        return f"{value:,.0f}"
    texts = (f"{value:.{digits}g}" for digits in range(4, 18))
    return next(text for text in texts if not float(text).is_integer())


def percent(share: float, decimals: int = 1) -> str:
    """Return a share from 0 to 1 as a percentage, such as `12.5%`, `<0.1%` or `>99.9%`."""
    rounded, step = round(100 * share, decimals), 10**-decimals
    if rounded == 0 and share > 0:
        return f"<{step:g}%"
    if rounded == 100 and share < 1:
        return f">{100 - step:g}%"
    return f"{rounded:g}%"
