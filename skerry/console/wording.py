"""How counts, times and sizes read in messages."""

from collections.abc import Sequence


def count(number: int, noun: str, plural: str | None = None) -> str:
    """Return "1 state" or "1,000 states"."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def duration(seconds: float) -> str:
    if seconds < 59.95:
        return f"{seconds:.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"


def size(byte_count: float) -> str:
    return f"{byte_count / 1e6:.0f} MB" if byte_count < 1e9 else f"{byte_count / 1e9:,.1f} GB"


def printable(text: str) -> str:
    """Escape the control characters that a name could send to a terminal. Lines are kept."""
    return "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in text)


def cell(value: object) -> str:
    return f"{value:.6g}" if isinstance(value, float) else printable(str(value))


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    """Return the lines of a table."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
