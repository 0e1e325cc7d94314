"""Plans how a problem's Jacobian is divided and held, and keeps its latest parts."""

from dataclasses import replace
from typing import Protocol

import numpy as np

from skerry.models.core.arrays import Floats, Ints
from skerry.models.core.least_squares import Accuracy, Jacobian, JacobianLayout, Part
from skerry.models.gma.system import PowerLawSystem
from skerry.models.likelihood.prior_rows import PriorRows
from skerry.models.objectives.differences import Differences
from skerry.models.objectives.misfit import Misfit
from skerry.models.objectives.posterior import Posterior
from skerry.models.objectives.steady.scope import MOST_PARAMETERS, steady_rows

_STORED_OPERATIONS = 6e9
"""Beyond this cost of J^T J, a step by conjugate gradients is the faster."""

_STORED_ENTRIES = 3e7
_PART_ROWS = 3  # of a stored part, for each parameter, so that sending its J^T J is little work
_PART_ENTRIES = 4e5  # of a stored part; a smaller one is not worth sending to another worker
_PART_EXPERIMENTS = 8  # of an applied part, each in a lane


class _Block(Protocol):
    rows: slice
    parameters: Ints

    @property
    def planned_bytes(self) -> int: ...

    def at(self, x: Floats, accuracy: Accuracy) -> Jacobian | None: ...


class Derivatives:
    """The blocks of the Jacobian. `stored` asks for sensitivities, and says how they are held."""

    def __init__(self, misfit: Misfit, stored: bool | None = None) -> None:
        self._misfit, count = misfit, len(misfit.study.box)
        system = misfit.simulation.system
        # Nudged candidates are the quicker for a compiled model, unless they must settle.
        wanted = isinstance(system, PowerLawSystem) or len(steady_rows(misfit)) > 0
        if system.is_smooth and (wanted or stored is not None):
            stored, self._blocks, groups = _sensitivity_blocks(misfit, stored)
        else:
            stored, self._blocks, groups = True, [Differences(misfit)], np.arange(count)
        if isinstance(misfit, Posterior) and len(misfit.priors.parameters):
            self._blocks.append(PriorRows(misfit.priors, len(misfit.points.time)))
        parts = tuple(Part(block.rows, block.parameters) for block in self._blocks)
        self.layout = JacobianLayout(
            stored, parts, groups, parts[-1].rows.stop - len(misfit.measured)
        )
        self._latest: dict[int, tuple[object, Jacobian | None]] = {}

    def jacobian(self, part: int, x: Floats, accuracy: Accuracy) -> Jacobian | None:
        key = (x.tobytes(), accuracy)
        known, jacobian = self._latest.pop(part, (None, None))
        if known != key:
            del jacobian  # before the next is made, so that memory holds one
            jacobian = self._blocks[part].at(x, accuracy)
            if jacobian is None and accuracy.looser > 1:
                jacobian = self._blocks[part].at(x, replace(accuracy, looser=1.0))
        self._latest[part] = key, jacobian
        return jacobian

    def by_columns(self) -> "Derivatives":
        """Return the same derivatives, in blocks that can give their matrices."""
        return self if self.layout.stored else Derivatives(self._misfit, stored=True)

    def memory(self) -> int:
        """Estimate the bytes that one step of a local search needs."""
        simulation, count = self._misfit.simulation, len(self._misfit.study.box)
        tables = [block.planned_bytes for block in self._blocks]
        vectors = 8 * 12 * (self.layout.measurements + simulation.outputs)
        if not self.layout.stored:
            return sum(tables) + vectors
        held = sum((p.rows.stop - p.rows.start) * len(p.parameters) for p in self.layout.parts)
        passing = 2 * simulation.outputs * count // len(self._blocks)
        return 8 * (held + passing + 5 * count**2) + max(tables) + vectors


def _sensitivity_blocks(misfit: Misfit, stored: bool | None) -> tuple[bool, list[_Block], Ints]:
    from skerry.models.objectives.sensitivity_blocks import Block, related_parameters  # loads SciPy

    timetable, count = misfit.simulation.timetable, len(misfit.study.box)
    experiments = timetable.experiments
    entries = count * max(len(misfit.points.time), misfit.simulation.outputs)
    timed = float(np.mean(timetable.timed[misfit.points.experiment]))
    if stored is None and timed < 0.5:
        stored = timed * entries <= _STORED_ENTRIES and count <= MOST_PARAMETERS
    elif stored is None:
        stored = entries <= _STORED_ENTRIES and count * (entries + count**2) <= _STORED_OPERATIONS
    wanted = -(-len(experiments) // _PART_EXPERIMENTS)
    if stored:
        wanted = int(entries // max(_PART_ENTRIES, _PART_ROWS * count**2))
    shares = np.array_split(experiments, int(np.clip(wanted, 1, len(experiments))))
    blocks = [Block(misfit, share, stored, entries <= _STORED_ENTRIES) for share in shares]
    return stored, [*blocks], related_parameters(blocks, count)
