"""Prints the tables that docs/papers.md sums up, and takes the options that both commands share."""

import argparse
from collections.abc import Iterable, Sequence


def count(text: str) -> int:
    if (number := int(text)) < 1:
        raise argparse.ArgumentTypeError(f"give 1 or more, not {number}")
    return number


def options(description: str | None, generations: int) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--only-default", action="store_true", help="skip the papers' searches")
    parser.add_argument(
        "--generations", type=count, default=generations, help="of the preset (%(default)s)"
    )
    return parser


def show(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a Markdown table, each row as soon as it has been measured."""
    print(f"### {title}\n\n{_line(header)}\n{'|---' * len(header)}|", flush=True)
    for row in rows:
        print(_line(row), flush=True)
    print()


def figure(value: float, digits: int = 3) -> str:
    """Round to significant digits, with thousands in full."""
    return f"{value:,.0f}" if abs(value) >= 10**digits - 0.5 else f"{value:.{digits}g}"


def _line(cells: Sequence[object]) -> str:
    return "|" + "".join(f" {cell} |" if cell != "" else " |" for cell in cells)
