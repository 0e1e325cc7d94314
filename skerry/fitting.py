"""`fit` and `resume`: settle what a run is, and hand it to the runner."""

import os
import secrets
from collections.abc import Callable, Mapping, Sequence
from numbers import Integral
from typing import Any

from skerry.cluster.search.outcome import Progress
from skerry.cluster.storage.store import RunStore
from skerry.islands.core.settings import merge_settings
from skerry.islands.plan import resolve
from skerry.loading import Layer, Location, ProblemSource, as_problem, given, search_layers
from skerry.models.core.errors import InputError
from skerry.models.problem import Problem
from skerry.parameters import Named, starting_point
from skerry.results.result import Result
from skerry.runner import Runner
from skerry.runs.run_folder import Recipe, claim, discard, search_table
from skerry.runs.stored import SETTINGS
from skerry.supervisor import Supervisor


def fit(
    problem: ProblemSource,
    *,
    out: Location | None = None,
    seed: int | None = None,
    algorithm: str | Sequence[str] | None = None,
    islands: int | None = None,
    preset: str | None = None,
    sparse: bool = False,
    config: Location | None = None,
    settings: Mapping[str, Any] | None = None,
    start_from: Named | None = None,
    target: float | None = None,
    max_epochs: int | None = None,
    max_evaluations: int | None = None,
    max_seconds: float | None = None,
    workers: int | None = None,
    address: str | None = None,
    checkpoint_epochs: int | None = None,
    resume: bool = False,
    progress: bool | Callable[[Progress], None] = False,
) -> Result:
    """Find the parameters that fit a problem's data best.

    The keywords are the options of `skerry fit`. Without `out`, nothing is written. `settings` is
    a `[search]` table as a mapping: it beats `config` and the problem's own, and keywords beat it.
    `progress` shows the search on standard error, or is a function to call with each report.

    Ctrl-C returns the best result so far, with the stop reason "interrupted".
    """
    if resume and out is None:
        raise InputError("resume needs out, the folder of the run to start or continue.")
    check_counts(seed=seed, workers=workers, checkpoint_epochs=checkpoint_epochs)
    problem = as_problem(problem)
    layers = option_layers(
        problem,
        algorithm=algorithm,
        islands=islands,
        preset=preset,
        sparse=sparse,
        config=config,
        settings=settings,
        target=target,
        max_epochs=max_epochs,
        max_evaluations=max_evaluations,
        max_seconds=max_seconds,
    )
    recipe = new_recipe(problem, layers, seed, checkpoint_epochs)
    runner = Runner(problem, workers, address, Supervisor(progress))

    if out is None:
        runner.plan(recipe.search)
        return runner.run(started(recipe, problem, start_from, runner.supervisor.notify), None)
    recipe, files = recipe.describing(problem)
    with claim(out, resume=resume) as store:
        is_new = not store.exists(SETTINGS)
        recipe = recipe if is_new else continued(store, recipe, seed, layers)
        recipe = started(recipe, problem, start_from, runner.supervisor.notify, is_new)
        runner.plan(recipe.search)
        try:
            recipe.write(store, files)
            return runner.run(recipe, store)
        except InputError:
            if is_new and not runner.has_progressed:
                discard(store, recipe)
            raise


def resume(
    run: Location,
    *,
    target: float | None = None,
    max_epochs: int | None = None,
    max_evaluations: int | None = None,
    max_seconds: float | None = None,
    stop: Mapping[str, Any] | None = None,
    workers: int | None = None,
    address: str | None = None,
    checkpoint_epochs: int | None = None,
    progress: bool | Callable[[Progress], None] = False,
) -> Result:
    """Continue a stopped or killed run from its newest checkpoint.

    New limits are totals, and replace the run's own of the same name. `stop` is a `[search.stop]`
    table as a mapping, in which None lifts a limit. The other keywords are those of `fit`.
    """
    check_counts(workers=workers, checkpoint_epochs=checkpoint_epochs)
    Recipe.read(RunStore(run))  # before the lock writes into what may be no run
    with claim(run, resume=True) as store:
        recipe = Recipe.read(store)
        search = merge_settings(
            (SETTINGS, search_table(recipe.search)),
            ("stop", {"stop": stop or {}}),
            ("options", {"stop": limits(target, max_epochs, max_evaluations, max_seconds)}),
        )
        changes = given({"search": search, "checkpoint_epochs": checkpoint_epochs})
        recipe = recipe.model_copy(update=changes)
        runner = Runner(recipe.problem(store), workers, address, Supervisor(progress))
        runner.plan(search)
        recipe.write(store, {})
        return runner.run(recipe, store)


def option_layers(
    problem: Problem,
    *,
    algorithm: str | Sequence[str] | None = None,
    islands: int | None = None,
    preset: str | None = None,
    sparse: bool = False,
    config: Location | None = None,
    settings: Mapping[str, Any] | None = None,
    target: float | None = None,
    max_epochs: int | None = None,
    max_evaluations: int | None = None,
    max_seconds: float | None = None,
) -> list[Layer]:
    """Turn the options that a fit and a submission share into layers of search settings."""
    stop = limits(target, max_epochs, max_evaluations, max_seconds)
    options: dict[str, Any] = {
        "algorithm": algorithm,
        "islands": islands,
        "preset": preset,
        "stop": stop,
    }
    options["sparsity"] = 1 if sparse else None
    return search_layers(problem, config, settings, options)


def new_recipe(
    problem: Problem, layers: list[Layer], seed: int | None, checkpoint_epochs: int | None
) -> Recipe:
    if not len(problem.box):
        raise InputError(
            f"{problem.study.source}: parameters: none is estimated, so there is nothing to fit. "
            "Give one { bounds = [lower, upper] }, or use `skerry evaluate` or `skerry simulate`."
        )
    return Recipe(
        format=1,
        seed=chosen_seed(seed),
        search=resolve(merge_settings(*layers), problem.searched),
        checkpoint_epochs=checkpoint_epochs,
        start=None,
        solves_totals=problem.study.solves_totals,
    )


def continued(store: RunStore, asked: Recipe, seed: int | None, layers: list[Layer]) -> Recipe:
    """Return the stored recipe under the limits now asked for, if all else that is given agrees."""
    kept = Recipe.read(store)
    fix = "Choose another folder; --start-from can carry this run's parameters over."
    if asked.fingerprint != kept.fingerprint:
        raise InputError(f"{store.location} holds a run of another problem or other data. {fix}")
    before = search_table(kept.search) | {"seed": kept.seed}
    merged = merge_settings((SETTINGS, search_table(kept.search)), *layers)
    now = search_table(merged) | {"seed": kept.seed if seed is None else seed}
    if changed := [key for key in now if key != "stop" and now[key] != before[key]]:
        raise InputError(
            f"{store.location} holds a run with a different {changed[0]} setting (see its "
            f"{SETTINGS}), and only limits can change when a run continues. {fix}"
        )
    search = kept.search.model_copy(update={"stop": asked.search.stop})
    return kept.model_copy(
        update=given({"search": search, "checkpoint_epochs": asked.checkpoint_epochs})
    )


def started(
    recipe: Recipe,
    problem: Problem,
    start_from: Named | None,
    notify: Callable[[str], None],
    is_new: bool = True,
) -> Recipe:
    """Give a new run its start. One that goes on refuses a start that it was not given.

    A requeued job repeats its command, when the earlier run may have moved on or gone.
    """
    if start_from is None:
        return recipe
    path = os.fspath(start_from) if isinstance(start_from, str | os.PathLike) else None
    if is_new:
        start, report = starting_point(problem.box, start_from)
        notify(report)
        return recipe.model_copy(update={"start": start, "start_from": path})
    is_repeated = recipe.start is not None and path and recipe.start_from in (None, path)
    if not is_repeated and starting_point(problem.box, start_from)[0] != recipe.start:
        raise InputError(
            "--start-from cannot be used, because --resume has found a run that began otherwise. "
            "Leave it out to continue that run, or choose another folder."
        )
    notify("The run goes on from its checkpoint. --start-from was read only when it began.")
    return recipe


def chosen_seed(seed: int | None) -> int:
    """Return the user's seed, or a new one for the result to record."""
    return secrets.randbelow(10**9) if seed is None else int(seed)


def limits(*values: float | None) -> dict[str, Any]:
    """Make a `[search.stop]` table from the keywords that set limits."""
    names = ("target", "max_epochs", "max_evaluations", "max_seconds")
    return given(dict(zip(names, values, strict=True)))


def check_counts(**counts: object) -> None:
    for name, value in given(counts).items():
        least = 1 if name == "checkpoint_epochs" else 0
        if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
            raise InputError(f"{name} cannot be {value!r}. Make it a whole number from {least}.")
