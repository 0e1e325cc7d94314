"""The values of one experiment among many, of which only its own changes are stored."""

from collections.abc import ItemsView, Iterator, Mapping, ValuesView

from skerry.models.formulas.expression import Expression


class Overlay(Mapping[str, Expression]):
    """A table that experiments share, in which this one replaces some entries."""

    __slots__ = ("own", "shared")

    def __init__(self, shared: dict[str, Expression], own: Mapping[str, Expression]) -> None:
        self.shared = shared
        self.own = {name: value for name, value in own.items() if value != shared[name]}

    def __getitem__(self, name: str) -> Expression:
        return self.own[name] if name in self.own else self.shared[name]

    def __contains__(self, name: object) -> bool:
        return name in self.shared

    def __iter__(self) -> Iterator[str]:
        return iter(self.shared)

    def __len__(self) -> int:
        return len(self.shared)

    def __repr__(self) -> str:
        return repr(self.shared | self.own)

    def items(self) -> ItemsView[str, Expression]:
        return (self.shared | self.own).items()

    def values(self) -> ValuesView[Expression]:
        return (self.shared | self.own).values()


def overlaid(table: Mapping[str, Expression], changes: Mapping[str, Expression]) -> Overlay:
    """Return the table with some of its entries replaced."""
    if isinstance(table, Overlay):
        return Overlay(table.shared, {**table.own, **changes})
    return Overlay(dict(table), changes)


def differences(a: Mapping[str, Expression], b: Mapping[str, Expression]) -> set[str]:
    """Return the names that the tables give different values, or that only one of them has."""
    if isinstance(a, Overlay) and isinstance(b, Overlay) and a.shared is b.shared:
        return {name for name in (*a.own, *b.own) if a[name] != b[name]}
    return {name for name in (*a, *b) if a.get(name) != b.get(name)}
