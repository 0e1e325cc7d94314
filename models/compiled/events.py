"""Executes events one at a time, in the order that SBML lays down."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from skerry.models.compiled.graph import Graph
from skerry.models.formulas.expression import Expression
from skerry.models.study.description import Event

FIRST_DRAW = 123456789.0
"""Every simulation makes the same draws among events of equal priority, so that it repeats."""

_MULTIPLIER, _MODULUS = 48271.0, 2.0**31 - 1  # Park and Miller's generator, exact in doubles


@dataclass(frozen=True)
class Latches:
    """The addresses of what an event remembers."""

    trigger: int
    pending: int  # how many times it has been triggered and not yet executed
    waited: int  # for how many other events
    values: dict[str, int]  # that it is to set, if they are those from when it was triggered


def latches(events: Sequence[Event], free: Iterator[int]) -> list[Latches]:
    """Take addresses from `free`: first those of all the triggers."""
    triggers = [next(free) for _ in events]
    return [
        Latches(trigger, next(free), next(free), {name: next(free) for name in saved})
        for trigger, event in zip(triggers, events, strict=True)
        for saved in [event.assign if event.execution.uses_trigger_values else ()]
    ]


def turn(
    graph: Graph,
    events: Sequence[Event],
    memory: Sequence[Latches],
    draw: int,
    read: Callable[[Expression], int],
    value_of: Callable[[Expression], int],
) -> tuple[dict[int, int], list[tuple[int, dict[str, int]]]]:
    """Test every trigger, and choose the next event. `draw` is the address of a random number.

    Return what the latches are to hold, and for each event whether it is chosen and what it sets.
    """
    stores, settings, ranks = {draw: graph.load(draw)}, [], []
    for event, at in zip(events, memory, strict=True):
        rules = event.execution
        holds = stores[at.trigger] = graph.choose(read(event.trigger), graph.one, graph.zero)
        fires = graph.apply("<", graph.load(at.trigger), holds)
        pending = graph.add(graph.load(at.pending), fires)
        stores[at.pending] = pending if rules.persistent else graph.multiply(pending, holds)
        settings.append({name: value_of(formula) for name, formula in event.assign.items()})
        for name, address in at.values.items():
            kept = graph.choose(fires, settings[-1][name], graph.load(address))
            settings[-1][name] = stores[address] = kept
        if rules.priority is None:
            later = graph.add(graph.load(at.waited), graph.one)
            stores[at.waited] = graph.choose(graph.load(at.pending), later, graph.zero)
            ranks.append((graph.zero, stores[at.waited]))
        else:
            stores[draw] = _next_draw(graph, stores[draw])
            ranks.append((read(rules.priority), graph.scaled(1 / _MODULUS, stores[draw])))
    chosen = _highest(graph, [stores[at.pending] for at in memory], ranks)
    for at, executed in zip(memory, chosen, strict=True):
        stores[at.pending] = graph.subtract(stores[at.pending], executed)
    return stores, list(zip(chosen, settings, strict=True))


def _highest(graph: Graph, pending: list[int], ranks: list[tuple[int, int]]) -> list[int]:
    """Mark the first pending event of the highest priority, and among those of the highest key."""
    leads, top, top_key = [], graph.zero, graph.number(-1.0)  # no key is negative
    for waits, (priority, key) in zip(pending, ranks, strict=True):
        by_key, by_priority = graph.apply("<", top_key, key), graph.apply("<", top, priority)
        ahead = graph.choose(graph.apply("==", top, priority), by_key, by_priority)
        ahead = graph.choose(graph.apply("<", top_key, graph.zero), graph.one, ahead)
        leads.append(lead := graph.choose(waits, ahead, graph.zero))
        top, top_key = graph.choose(lead, priority, top), graph.choose(lead, key, top_key)
    chosen, overtaken = [], graph.zero
    for lead in reversed(leads):
        chosen.append(graph.choose(overtaken, graph.zero, lead))
        overtaken = graph.add(overtaken, lead)
    return chosen[::-1]


def _next_draw(graph: Graph, last: int) -> int:
    product = graph.apply("*", graph.number(_MULTIPLIER), last)
    wraps = graph.apply("floor", graph.apply("/", product, graph.number(_MODULUS)))
    return graph.subtract(product, graph.scaled(_MODULUS, wraps))
