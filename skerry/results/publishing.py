"""Writes a result into its run folder, and sets aside the work that it outdates."""

import json
from collections.abc import Callable, Sequence

import numpy as np

from skerry.cluster.search.outcome import Outcome, Progress
from skerry.cluster.search.status import write_stop
from skerry.cluster.storage.checkpoint_names import newest_epoch
from skerry.cluster.storage.store import RunStore
from skerry.cluster.storage.tables import table, to_parquet
from skerry.islands.core.population import Population
from skerry.models.problem import Problem
from skerry.reporting.drawing import pngs
from skerry.reporting.figures import KINDS, sheet
from skerry.reporting.outputs import REPORT
from skerry.results.full_record import FullRecord
from skerry.runs.findings import CHAINS, FINDINGS, findings_about
from skerry.runs.record import RESULT, Record

EARLIER = "earlier"
_SLIGHT = 0.01  # of the noise's variance: the cost of moving by a tenth of a standard error


def inheriting(
    store: RunStore, problem: Problem, earlier: Record | None, result: FullRecord
) -> FullRecord:
    """Give a result the identity of the earlier one, if what describes that holds for it too."""
    is_described = any(map(store.exists, (*FINDINGS, REPORT)))
    if earlier and is_described and _is_same_fit(problem, earlier, result):
        return result.model_copy(update={"same_as": earlier.identity})
    return result


def set_aside(
    store: RunStore, earlier: Record | None, result: Record, notify: Callable[[str], None]
) -> None:
    """Move an analysis and a report that do not hold for `result`, with a copy of their own."""
    current = findings_about(store, result.identity)
    current.append(CHAINS)  # which says for itself whose it is
    names = [n for name, others in FINDINGS.items() for n in (name, *others) if n not in current]
    if not (earlier and earlier.identity == result.identity):
        figures = [name for name in store.names("figures") if name.partition(".")[0] in KINDS]
        names += [REPORT, *(f"figures/{name}" for name in figures if name.count(".") == 1)]
    if not (names := list(filter(store.exists, names))):
        return
    number = max((int(name) for name in store.names(EARLIER) if name.isdecimal()), default=0) + 1
    folder = f"{EARLIER}/{number}"
    for name in names + [RESULT] * store.exists(RESULT):
        store.write(f"{folder}/{name}", store.read(name))
    for name in names:
        store.delete(name)
    store.prune("figures")
    moved = ", ".join(dict.fromkeys(name.partition("/")[0] for name in names))
    notify(f"The fit has changed, so what described the earlier one is now in {folder}/: {moved}.")


def publish(store: RunStore, problem: Problem, outcome: Outcome, result: FullRecord) -> None:
    write_tables(store, outcome, problem.searched.box.names)
    result.write(store)
    write_pictures(store, result)


def write_pictures(store: RunStore, result: FullRecord) -> None:
    account = result.account(None, result.origin[0] if result.origin else None)
    kinds = ("fit", "convergence") if result.parameters else ()
    for kind, png in zip(kinds, pngs([sheet(account, kind) for kind in kinds]), strict=True):
        store.write(f"{kind}.png", png)


def write_tables(store: RunStore, outcome: Outcome, names: Sequence[str]) -> None:
    sizes = [len(population) for population in outcome.populations]
    nobody = Population.of(np.empty((0, len(names))), np.empty(0))
    everyone = Population.join([nobody, *outcome.populations])
    columns = {"island": np.repeat(np.arange(len(sizes)), sizes), **vars(everyone)}
    store.write("population.parquet", to_parquet(table(columns, parameters=json.dumps(names))))
    store.write("history.parquet", to_parquet(outcome.history))
    store.write("migrations.parquet", to_parquet(outcome.migrations))


def announce(store: RunStore, record: Record, error: str | None = None) -> None:
    """Write the status. It comes last, so that a run that has `finished` has all its files."""
    progress = Progress(
        epoch=record.epochs,
        checkpoint_epoch=newest_epoch(store),
        cost=record.cost,
        island_costs=np.full(record.islands or 0, record.cost),
        evaluations=record.evaluations,
        seconds=record.seconds,
        workers=0,
    )
    write_stop(store, progress, record.stop_reason, error)


def _is_same_fit(problem: Problem, earlier: Record, later: Record) -> bool:
    """Ask whether the cost is level from one to the other, so that one analysis holds for both."""
    if not later.parameters or earlier.parameters.keys() != later.parameters.keys():
        return False
    problem, box = earlier.as_fitted(problem), problem.box
    middle = box.from_unit((box.to_unit(earlier.x) + box.to_unit(later.x)) / 2)
    costs = [earlier.cost, later.cost, *problem.costs([middle, later.x])]
    variance = 0.5 if problem.is_likelihood else later.cost / later.measurements
    return bool(max(costs) - min(costs) <= _SLIGHT * variance + problem.exact_cost)
