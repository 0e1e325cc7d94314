"""Executes events one at a time, in the order that SBML lays down."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from skerry.models.compiled.graph import Graph
from skerry.models.compiled.law import SAME_TIME
from skerry.models.formulas.expression import TIME, Expression
from skerry.models.study.description import Event

FIRST_DRAW = 123456789.0
"""Every simulation makes the same draws among events of equal priority, so that it repeats."""

_MULTIPLIER, _MODULUS = 48271.0, 2.0**31 - 1  # Park and Miller's generator, exact in doubles

MAX_WAITING = 16
"""How many times an event with a delay can have been triggered, and be waiting, at once."""


@dataclass(frozen=True)
class Waiting:
    """The addresses of one execution that a delay holds back."""

    taken: int
    due: int
    values: dict[str, int]


@dataclass(frozen=True)
class Latches:
    """The addresses of what an event remembers."""

    trigger: int
    pending: int  # how many times it has been triggered and not yet executed
    waited: int  # for how many other events
    values: dict[str, int]  # that it is to set, if they are those from when it was triggered
    queue: list[Waiting]  # which holds those values instead, if it has a delay

    def amounts(self) -> list[int]:
        """Return the addresses of all that can vary smoothly with the parameters."""
        waiting = [at for each in self.queue for at in (each.due, *each.values.values())]
        return [*self.values.values(), *waiting]


@dataclass(frozen=True)
class Turn:
    stores: dict[int, int]  # what the latches are to hold
    outcomes: list[tuple[int, dict[str, int]]]  # whether each event is chosen, and what it sets
    alarms: list[int]  # the times at which delays end
    stuck: list[int]  # whether an event has found its queue full


def latches(events: Sequence[Event], free: Iterator[int]) -> tuple[list[Latches], int]:
    """Take addresses from `free`: first those of all the triggers, then the one that is returned.

    That is for a flag, set when a simulation begins, which empties the queues.
    """
    triggers = [next(free) for _ in events]
    afresh = next(free) if events else -1

    def values(event: Event) -> dict[str, int]:
        return {name: next(free) for name in event.assign if event.execution.uses_trigger_values}

    def own(trigger: int, event: Event) -> Latches:
        if event.execution.delay is None:
            return Latches(trigger, next(free), next(free), values(event), [])
        # One that is not persistent has been dropped by the time that it is triggered again.
        places = range(MAX_WAITING if event.execution.persistent else 1)
        queue = [Waiting(next(free), next(free), values(event)) for _ in places]
        return Latches(trigger, next(free), next(free), {}, queue)

    return list(map(own, triggers, events)), afresh


def emptied(graph: Graph, memory: Sequence[Latches], afresh: int) -> dict[int, int]:
    """Return what the latches are to hold on entering a segment."""
    stores = {each.pending: graph.zero for each in memory}
    for place in (place for each in memory for place in each.queue):
        stores[place.taken] = graph.choose(graph.load(afresh), graph.zero, graph.load(place.taken))
        stores[afresh] = graph.zero
    return stores


def turn(
    graph: Graph,
    events: Sequence[Event],
    memory: Sequence[Latches],
    draw: int,
    read: Callable[[Expression], int],
    value_of: Callable[[Expression], int],
) -> Turn:
    """Test every trigger, and choose the next event. `draw` is the address of a random number."""
    stores, settings, ranks, stuck = {draw: graph.load(draw)}, [], [], []
    firsts: list[list[int]] = []
    for event, at in zip(events, memory, strict=True):
        rules = event.execution
        holds = stores[at.trigger] = graph.choose(read(event.trigger), graph.one, graph.zero)
        fires = graph.apply("<", graph.load(at.trigger), holds)
        stays = graph.one if rules.persistent else holds
        settings.append({name: value_of(formula) for name, formula in event.assign.items()})
        if rules.delay is None:
            stores[at.pending] = graph.multiply(graph.add(graph.load(at.pending), fires), stays)
            for name, address in at.values.items():
                kept = graph.choose(fires, settings[-1][name], graph.load(address))
                settings[-1][name] = stores[address] = kept
            firsts.append([])
        else:
            due = graph.add(read(TIME), value_of(rules.delay))
            stuck.append(_enqueue(graph, at.queue, stores, fires, stays, due, settings[-1]))
            # One that finds no place fires again and again, so that the simulation fails.
            stores[at.trigger] = graph.subtract(holds, stuck[-1])
            stores[at.pending], first = _ripe(graph, at.queue, stores, read(TIME))
            firsts.append(first)
            for place, is_first in zip(at.queue, first, strict=True):
                for name, address in place.values.items():
                    settings[-1][name] = graph.choose(is_first, stores[address], settings[-1][name])
        if rules.priority is None:
            later = graph.add(graph.load(at.waited), graph.one)
            stores[at.waited] = graph.choose(graph.load(at.pending), later, graph.zero)
            ranks.append((graph.zero, stores[at.waited]))
        else:
            stores[draw] = _next_draw(graph, stores[draw])
            ranks.append((read(rules.priority), graph.scaled(1 / _MODULUS, stores[draw])))
    chosen, alarms = _highest(graph, [stores[at.pending] for at in memory], ranks), []
    for at, executed, first in zip(memory, chosen, firsts, strict=True):
        stores[at.pending] = graph.subtract(stores[at.pending], executed)
        for place, is_first in zip(at.queue, first, strict=True):
            done = graph.multiply(executed, is_first)
            taken = stores[place.taken] = graph.subtract(stores[place.taken], done)
            alarms.append(graph.choose(taken, stores[place.due], graph.infinity))
    return Turn(stores, list(zip(chosen, settings, strict=True)), alarms, stuck)


def _enqueue(
    graph: Graph,
    queue: list[Waiting],
    stores: dict[int, int],
    fires: int,
    stays: int,
    due: int,
    values: dict[str, int],
) -> int:
    """Give an event that fires the first free place. Return whether it is left without one."""
    is_defined, left = graph.apply("==", due, due), fires
    for place in queue:
        taken = graph.multiply(graph.load(place.taken), stays)
        takes = graph.choose(taken, graph.zero, graph.multiply(left, is_defined))
        left = graph.subtract(left, takes)
        stores[place.taken] = graph.add(taken, takes)
        for address, value in (
            (place.due, due),
            *((a, values[n]) for n, a in place.values.items()),
        ):
            stores[address] = graph.choose(takes, value, graph.load(address))
    return left


def _ripe(
    graph: Graph, queue: list[Waiting], stores: dict[int, int], now: int
) -> tuple[int, list[int]]:
    """Return how many delays have ended, and mark the one that ended first."""
    until = graph.add(now, graph.scaled(SAME_TIME, graph.apply("abs", now)))
    ended = [
        graph.choose(stores[each.taken], graph.apply("<=", stores[each.due], until), graph.zero)
        for each in queue
    ]
    ranks = [(graph.scaled(-1.0, stores[each.due]), graph.zero) for each in queue]
    return graph.total(ended), _highest(graph, ended, ranks)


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
