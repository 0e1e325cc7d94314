"""Plans how a problem's Jacobian is divided and held, and keeps its latest parts."""

from dataclasses import replace
from typing import Protocol

import numpy as np

from skerry.models.core.arrays import Floats, Ints
from skerry.models.core.least_squares import Accuracy, Jacobian, JacobianLayout, Part
from skerry.models.core.threads import Threads
from skerry.models.gma.system import PowerLawSystem
from skerry.models.likelihood.prior_rows import PriorRows
from skerry.models.objectives.differences import Differences
from skerry.models.objectives.misfit import Misfit
from skerry.models.objectives.posterior import Posterior
from skerry.models.objectives.sensitivity_blocks import Block, related_parameters
from skerry.models.objectives.steady.scope import MOST_PARAMETERS, steady_rows
from skerry.models.objectives.structure import local_parameters
from skerry.models.objectives.sweep_shares import SharingBlock
from skerry.models.ode.shares import SharingSolver

_STORED_OPERATIONS = 6e9
"""Beyond this cost of J^T J, a step by conjugate gradients is the faster."""

_NUDGED_SENSITIVITIES, _NUDGED_ENTRIES = 1000, 3e5
"""Of the states in one experiment, and of the Jacobian. Near these, on the published problems, the
sensitivity equations and nudged candidates take equally long."""

_LANES, _CHEAP_SOLUTIONS = 8, 600  # on any processor; parameters
_LOOSEST = 2e-4
"""For a large compiled model. At 1e-3, a state below its error floor can stray so far as to spoil
the cost or its derivatives, as in BioPreDyn's B1 and B3."""

_DEAR = 3e5  # operations of one stiff step in every course
_STORED_ENTRIES = 3e7
_PART_ROWS = 3  # of a stored part, for each parameter, so that sending its J^T J is little work
_PART_ENTRIES = 4e5  # of a stored part; a smaller one is not worth sending to another worker
# Experiments that have few measurements make a stored part if they are this many, and this dear.
_MANY, _PART_SENSITIVITIES = 64, 20_000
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
        system, timetable = misfit.simulation.system, misfit.simulation.timetable
        acting = [timetable.parameters_of(course) for course in timetable.experiments]
        if stored is not None or not _nudges_are_quicker(misfit, acting):
            stored, self._blocks, groups = _sensitivity_blocks(misfit, stored, acting)
        else:
            stored, self._blocks, groups = True, [Differences(misfit, acting)], np.arange(count)
        if isinstance(misfit, Posterior) and len(misfit.priors.parameters):
            self._blocks.append(PriorRows(misfit.priors, len(misfit.points.time)))
        parts = tuple(
            Part(each.rows, each.parameters, isinstance(each, PriorRows)) for each in self._blocks
        )
        other = parts[-1].rows.stop - len(misfit.measured)
        lanes = _LANES // (1 if count <= _CHEAP_SOLUTIONS else 2) if stored else 1
        trials = max(1, lanes // len(acting))
        is_strict = not isinstance(system, PowerLawSystem) and isinstance(self._blocks[0], Block)
        self.sharing = first if isinstance(first := self._blocks[0], SharingBlock) else None
        sweepers = self.sharing.useful_workers() if self.sharing else 1
        self.layout = JacobianLayout(
            stored,
            parts,
            groups,
            other,
            trials=trials,
            local=local_parameters(timetable, acting, count),
            loosest=_LOOSEST if is_strict and timetable.timed.any() else np.inf,
            is_dear=len(acting) * system.step_operations(True) > _DEAR,
            workers=max(
                sum(not part.is_slight for part in parts), self._simulators(acting), sweepers
            ),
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

    def write(
        self, part: int, x: Floats, accuracy: Accuracy, rows: Floats, threads: Threads
    ) -> bool:
        """Write a part into its rows of zeros, if it can be computed.

        That takes no products, so the memory that they would need is no limit.
        """
        block = self._blocks[part]
        if isinstance(block, Block):
            return block.write(x, accuracy, rows, threads)
        if jacobian := self.jacobian(part, x, accuracy):
            rows[:, block.parameters] = jacobian.matrix
        return jacobian is not None

    def _simulators(self, acting: list[Ints]) -> int:
        if not isinstance(solver := self._misfit.solver, SharingSolver):
            return 1
        if isinstance(self._blocks[0], Differences):
            return solver.useful_workers(sum(map(len, acting)))
        return solver.useful_workers(len(acting)) if solver.is_divisible else 1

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


def _nudges_are_quicker(misfit: Misfit, acting: list[Ints]) -> bool:
    """So they are for a small compiled model, unless it is a network whose strains must settle."""
    system, count = misfit.simulation.system, len(misfit.study.box)
    return not misfit.study.states or not (
        isinstance(system, PowerLawSystem)
        or np.mean(list(map(len, acting))) * len(system.states) > _NUDGED_SENSITIVITIES
        or count * len(misfit.points.time) > _NUDGED_ENTRIES
        or len(steady_rows(misfit))
    )


def _sensitivity_blocks(
    misfit: Misfit, stored: bool | None, acting: list[Ints]
) -> tuple[bool, list[_Block], Ints]:
    timetable, count = misfit.simulation.timetable, len(misfit.study.box)
    experiments = np.unique(misfit.points.experiment)
    entries = max(map(len, acting)) * len(misfit.points.time)
    timed = float(np.mean(timetable.timed[misfit.points.experiment]))
    if stored is None and timed < 0.5:
        stored = timed * entries <= _STORED_ENTRIES and count <= MOST_PARAMETERS
    elif stored is None:
        idle = max(1, _PART_EXPERIMENTS / len(timetable.experiments))  # lanes, in a product
        operations = count * (entries + count**2) / idle
        stored = entries <= _STORED_ENTRIES and operations <= _STORED_OPERATIONS
    wanted = -(-len(experiments) // _PART_EXPERIMENTS)
    if stored:
        wanted = int(entries // max(_PART_ENTRIES, _PART_ROWS * count**2))
        sensitivities = sum(map(len, acting)) * len(misfit.simulation.system.states)
        many = min(len(experiments) // _MANY, sensitivities // max(_PART_SENSITIVITIES, count**2))
        wanted = max(wanted, many)
    shares = np.array_split(experiments, int(np.clip(wanted, 1, len(experiments))))
    kept = stored and entries <= _STORED_ENTRIES
    kind = SharingBlock if kept and len(shares) == 1 else Block
    blocks = [kind(misfit, share, stored, kept) for share in shares]
    return stored, [*blocks], related_parameters(blocks, count)
