"""Plans how a problem's Jacobian is divided and held, and keeps its latest parts."""

import numpy as np

from skerry.models.arrays import Floats, Ints
from skerry.models.gma.jacobian import AppliedJacobian, Block
from skerry.models.least_squares import Accuracy, Layout, Part, StoredJacobian
from skerry.models.ode.misfit import Misfit

_STORED_OPERATIONS = 6e9
"""Beyond this cost of J^T J, a step by conjugate gradients is the faster."""

_STORED_ENTRIES = 3e7
_PART_ENTRIES = 4e5  # of a stored part; a smaller one is not worth sending to another worker
_PART_EXPERIMENTS = 8  # of an applied part, each in a lane
_GROUP = 12


class Derivatives:
    """The blocks of the Jacobian. `stored` overrules the choice by size."""

    def __init__(self, misfit: Misfit, stored: bool | None = None) -> None:
        self._misfit, experiments = misfit, misfit.simulation.timetable.experiments
        count = len(misfit.study.box)
        entries = count * max(len(misfit.study.measurements.value), misfit.simulation.outputs)
        if stored is None:
            stored = (
                entries <= _STORED_ENTRIES and count * (entries + count**2) <= _STORED_OPERATIONS
            )
        wanted = entries // _PART_ENTRIES if stored else -(-len(experiments) // _PART_EXPERIMENTS)
        shares = np.array_split(experiments, int(np.clip(wanted, 1, len(experiments))))
        self._blocks = [Block(misfit, share, stored) for share in shares]
        parts = tuple(Part(block.rows, block.parameters) for block in self._blocks)
        self.layout = Layout(stored, parts, self._groups(count))
        self._latest: dict[int, tuple[object, StoredJacobian | AppliedJacobian | None]] = {}

    def jacobian(
        self, part: int, x: Floats, accuracy: Accuracy
    ) -> StoredJacobian | AppliedJacobian | None:
        key = (x.tobytes(), accuracy)
        known, jacobian = self._latest.pop(part, (None, None))
        if known != key:
            del jacobian  # before the next is made, so that memory holds one
            jacobian = self._blocks[part].at(x, accuracy)
        self._latest[part] = key, jacobian
        return jacobian

    def memory(self) -> int:
        """Estimate the bytes that one hill-climbing step needs."""
        simulation, count = self._misfit.simulation, len(self._misfit.study.box)
        tables = [block.sensitivity.planned_bytes for block in self._blocks]
        vectors = 8 * 12 * (self.layout.measurements + simulation.outputs)
        if not self.layout.stored:
            return sum(tables) + vectors
        held = sum((p.rows.stop - p.rows.start) * len(p.parameters) for p in self.layout.parts)
        passing = 2 * simulation.outputs * count // len(self._blocks)
        return 8 * (held + passing + 5 * count**2) + max(tables) + vectors

    def _groups(self, count: int) -> Ints:
        """Group the parameters that act on the same states, as those of one flux do."""
        touched: list[set[int]] = [set() for _ in range(count)]
        for block in self._blocks:
            partials = block.sensitivity.partials
            pairs = partials.parameters[partials.f_column].tolist(), partials.f_state.tolist()
            for parameter, state in zip(*pairs, strict=True):
                touched[parameter].add(state)
        sizes: dict[frozenset[int], int] = {}
        numbers: dict[tuple[frozenset[int], int], int] = {}
        groups = []
        for states in map(frozenset, touched):
            sizes[states] = sizes.get(states, -1) + 1
            groups.append(numbers.setdefault((states, sizes[states] // _GROUP), len(numbers)))
        return np.array(groups)
