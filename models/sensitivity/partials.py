"""The partial derivatives in some segments: A by the states, and F by the parameters."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np

from skerry.models.core.arrays import Floats, Ints
from skerry.models.kernel.machine import kernel, register_width
from skerry.models.kernel.workspace import with_scratch
from skerry.models.ode.elimination import Elimination, eliminate
from skerry.models.ode.simulation import Simulation
from skerry.models.ode.slopes import Slopes
from skerry.models.ode.sparse import expand, starts, sums
from skerry.models.ode.timetable import Timetable
from skerry.models.sensitivity import tables


@dataclass(frozen=True, eq=False)
class Nodes:
    """Points at which the derivatives are wanted. Tables are read at each one's `place`."""

    curves: Floats  # (places, states, parts); a fraction of 0 needs only the first part
    latches: Floats
    place: Ints
    fraction: Floats
    segment: Ints
    record: Ints
    multiple: Floats  # of A


class Pattern:
    """Where A and F have entries. Those of A are sorted by row, and those of F by parameter."""

    def __init__(self, states: int, parameters: int, a_keys: Ints, f_keys: Ints) -> None:
        """A key is row * states + column, or parameter * states + state."""
        self.a_row, self.a_column = np.divmod(a_keys, states)
        self.f_parameter, self.f_state = np.divmod(f_keys, states)
        self._lists = {
            "a_start": starts(self.a_row, states),
            "a_column": self.a_column,
            "f_start": starts(self.f_parameter, parameters),
            "f_state": self.f_state,
            "states": states,
            "a_entries": len(a_keys),
            "entries": len(f_keys),
        }

    def arguments(self, prefix: str = "") -> dict[str, Any]:
        return {prefix + name: each for name, each in self._lists.items()}


class Openings(Pattern):
    """The events with which segments open, as s += A s + F p."""

    def __init__(self, timetable: Timetable, segments: Ints, states: int, parameters: int) -> None:
        self._segments, slots = segments, timetable.slots
        own = np.isin(timetable.event_segment, segments) & (timetable.event_state < states)
        state, slot = timetable.event_state[own], timetable.event_slot[own]
        segment = segments.searchsorted(timetable.event_segment[own])
        event, self._derivative = slots.derivatives_of(slot)
        keys = slots.columns[self._derivative] * states + state[event]
        keys, place = np.unique(keys, return_inverse=True)
        super().__init__(states, parameters, np.arange(states) * (states + 1), keys)
        self._cell = segment[event] * len(keys) + place
        self._resets = np.zeros((len(segments), states), np.int8)
        np.minimum.at(self._resets, (segment, state), timetable.event_adds[own] - 1)

    def at(self, derivatives: Floats, segments: Ints) -> tuple[Floats, Floats]:
        """Return a row of A and of F for each segment, given the slots' derivatives."""
        shape, rows = (
            (len(self._segments), len(self.f_state)),
            self._segments.searchsorted(segments),
        )
        forcing = sums(self._cell, derivatives[self._derivative], shape[0] * shape[1])
        return self._resets[rows].astype(float), forcing.reshape(shape)[rows]


class Partials(Pattern):
    """Those of a system's `Slopes`. With a `width` above 1, so many nodes are one entry."""

    def __init__(
        self,
        slopes: Slopes,
        simulation: Simulation,
        segments: Ints,
        parameters: int,
        width: int = 1,
    ) -> None:
        timetable, scale = simulation.timetable, simulation.scale
        self._slopes, self._timetable, self._width = slopes, timetable, width
        states, slots = slopes.states, timetable.slots
        term, change = expand(slopes.change_start, slopes.term_flux)
        a_keys = slopes.change_state[change] * states + slopes.term_state[term]
        diagonal = np.arange(states if len(term) else 0) * (states + 1)
        a_keys, place = np.unique(np.append(a_keys, diagonal), return_inverse=True)
        to_a = _lists("to_a", place[: len(term)], term, slopes.change_weight[change], len(a_keys))

        # A *link* is a use of a coefficient and a parameter on which it depends in some regime.
        self._regimes = np.unique(timetable.segment_regime[segments])
        self._slots = timetable.regime_slots[self._regimes]
        owner, self._derivative = slots.derivatives_of(
            self._slots[:, slopes.use_coefficient].ravel()
        )
        regime, use = np.divmod(owner, uses := max(len(slopes.use_flux), 1))
        links, link = np.unique(slots.columns[self._derivative] * uses + use, return_inverse=True)
        self._cell, self._links = regime * len(links) + link, len(links)
        parameter, use = np.divmod(links, uses)
        link, change = expand(slopes.change_start, slopes.use_flux[use])
        f_keys = parameter[link] * states + slopes.change_state[change]
        f_keys, f_place = np.unique(f_keys, return_inverse=True)
        super().__init__(states, parameters, a_keys, f_keys)
        self._fixed = {
            **self.arguments(),
            **to_a,
            **_lists("to_f", f_place, link, slopes.change_weight[change], len(f_keys)),
            "scale": scale,
            "a_diagonal": place[len(term) :],
            "balances": int(not slopes.damps_itself),
            "link_use": len(slopes.term_flux) + use,
            "links": len(links),
            "link_count": len(links),
            "coefficient_count": self._slots.shape[1],
        }
        self.operations = slopes.operations + 4.0 * (len(term) + len(link) + len(links))
        """At a group of nodes."""

    def coefficients(self, values: Floats, derivatives: Floats) -> dict[str, Floats]:
        """Return the kernels' tables for one candidate, from its slots and their derivatives."""
        size = len(self._regimes) * self._links
        chain = sums(self._cell, derivatives[self._derivative], size)
        return {"coefficient_table": values[self._slots], "link_table": chain}

    def survey(self, coefficients: dict[str, Floats], nodes: Nodes) -> tuple[Floats, Ints]:
        """Return each node's fastest rate, if above its `multiple`, and whether a state empties."""
        given, count = self._node_arguments(nodes, register_width()), len(nodes.place)
        rates, emptied = np.zeros(len(given["node_place"])), np.zeros_like(given["node_place"])
        if len(self.a_row):
            self._survey(rates=rates, emptied=emptied, **coefficients, **given)
        return rates[:count], emptied[:count]

    def tabulator(
        self,
        form: int = tables.PLAIN,
        lu: Elimination | None = None,
        position: Ints | None = None,
        constant: Floats | None = None,
    ) -> Callable[[dict[str, Floats], Nodes], tuple[Floats, Floats]]:
        """Return what makes the tables of matrices and of F.

        A matrix that is factored has a `constant` part, and a `position` for each entry of A. One
        beyond the end is left out.
        """
        apart, entries = self._width == 1, len(self.f_state)
        lanes, size = register_width() if apart else self._width, len(lu.keys if lu else self.a_row)
        # Products are bound by memory, and single precision is ample for a derivative.
        light = np.float64 if apart else np.float32
        run = self._bound(
            tables.tabulate,
            lanes,
            (apart,),
            form=form,
            size=size,
            position=np.arange(size) if position is None else position,
            constant=np.zeros(size) if constant is None else constant,
            **(lu or _NO_FACTORS).arguments("factored"),
            matrices=np.zeros(0, light),
            factors=np.zeros(0),
        )
        filled = "factors" if lu else "matrices"

        def tabulate(coefficients: dict[str, Floats], nodes: Nodes) -> tuple[Floats, Floats]:
            given = self._node_arguments(nodes, lanes)
            count = len(given["node_place"])
            matrices = np.empty((count, size), np.float64 if lu else light)
            forcing = np.empty((count, entries), light)
            if size or entries:
                run(**{filled: matrices}, forcing=forcing, **coefficients, **given)
            return matrices, forcing

        return tabulate

    @cached_property
    def _survey(self) -> Callable[..., None]:
        return self._bound(tables.survey, register_width(), ())

    def _bound(
        self, write: Callable[..., None], lanes: int, options: tuple[object, ...], **fixed: Any
    ) -> Callable[..., None]:
        """The model's routines are compiled only when they are first run."""

        @cache
        def bound() -> Callable[..., None]:
            compiled = kernel(write, lanes, self._slopes.law, *options)
            return with_scratch(
                compiled.bind(**self._fixed | self._slopes.arguments(lanes) | fixed)
            )

        return lambda **given: bound()(**given)

    def _node_arguments(self, nodes: Nodes, lanes: int) -> dict[str, Any]:
        groups = -(-len(nodes.place) // lanes)
        padded = np.minimum(np.arange(groups * lanes), len(nodes.place) - 1)
        regimes = self._regimes.searchsorted(self._timetable.segment_regime[nodes.segment])
        return {
            "groups": groups,
            "curves": nodes.curves,
            "curve_parts": nodes.curves.shape[2],
            "latch_table": nodes.latches,
            "latch_count": nodes.latches.shape[1],
            "node_place": nodes.place[padded],
            "node_fraction": nodes.fraction[padded],
            "node_regime": regimes[padded],
            "node_record": nodes.record[padded].astype(float),
            "node_multiple": nodes.multiple[padded],
        }


def _lists(name: str, rows: Ints, columns: Ints, weights: Floats, count: int) -> dict[str, Any]:
    order = np.argsort(rows, kind="stable")
    return {
        f"{name}_start": starts(rows[order], count),
        f"{name}_column": columns[order],
        f"{name}_weight": weights[order],
    }


_NO_FACTORS = eliminate(1, np.zeros(0, np.int64), np.zeros(0, np.int64))
