"""The report's sections on how the search went, and on how to repeat it."""

import shlex
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from skerry.console.wording import count
from skerry.pages.assembly import compact
from skerry.reporting.account import ReportedRun
from skerry.reporting.page import ReportPage
from skerry.reporting.verdict import CUT_SHORT
from skerry.runs.findings import Findings
from skerry.runs.run_folder import search_table
from skerry.runs.stored import SETTINGS

MOST_ROWS = 5_000
AGAIN = "../again"


def search_sections(page: ReportPage, run: ReportedRun) -> None:
    course, islands = run.account.course, run.account.course.costs.shape[1]
    page.section("Search")
    if not islands:
        return page.text("No epoch has been recorded.")
    migrants, helped = course.migrants, course.helped
    page.text(
        "An island's line is the lowest cost that it has seen, an immigrant's included.",
        "These costs include the price of each kinetic order." * bool(run.recipe.search.sparsity),
    )
    charts = [course.convergence_chart(run.account.is_likelihood), course.migration_chart()]
    page.charts(charts[: 1 + bool(len(helped))], wide=True)
    last = course.history.slice(len(course.history) - islands)
    source, destination = (migrants[end].astype(np.int64) for end in ("source", "destination"))
    page.table(
        "Islands, after the last epoch",
        {
            "Island": last["island"].to_pylist(),
            "Algorithm": [run.recipe.search.for_island(i).algorithm for i in range(islands)],
            "Best cost": last["best_cost"].to_pylist(),
            "Median cost": last["median_cost"].to_pylist(),
            "Evaluations": last["evaluations"].to_pylist(),
            "Gave help": np.bincount(source[helped], minlength=islands).tolist(),
            "Got help": np.bincount(destination[helped], minlength=islands).tolist(),
        },
    )
    page.section("Migration")
    if not len(helped):
        return page.text("No migrant has arrived.")
    led_on, shown = course.led_on, np.flatnonzero(helped)[-MOST_ROWS:]
    page.text(
        f"Of {count(len(helped), 'migrant')}, {int(migrants['accepted'].sum()):,} joined a",
        f"population and {helped.sum():,} helped: each joined with a lower cost than any that its",
        "new island had seen. That spreads a good fit, and need not lead to a better one.",
        f"After {led_on.sum():,} of them, that island set a record for the run in the same epoch.",
        "Descent is not recorded, so a costlier migrant gets no credit for its offspring.",
        f"The table has the last {MOST_ROWS:,}." * bool(helped.sum() > MOST_ROWS),
    )
    if len(shown):
        page.table(
            "Migrants that helped",
            {
                "Epochs finished": migrants["epoch"][shown],
                "From island": migrants["source"][shown],
                "To island": migrants["destination"][shown],
                "Migrant's cost": migrants["cost"][shown],
                "Island's best before": migrants["before"][shown],
                "An epoch later": migrants["after"][shown],
                "Then": ["a record for the run" * bool(each) for each in led_on[shown]],
            },
        )
    ends, counts = course.routes()
    best = np.argsort(-counts[2], kind="stable")[:MOST_ROWS]
    headers = ("From island", "To island", "Arrived", "Joined", "Helped")
    some = f", {MOST_ROWS:,} of {ends.shape[1]:,}" * (ends.shape[1] > MOST_ROWS)
    columns = dict(zip(headers, np.vstack([ends, counts])[:, best], strict=True))
    page.table(f"Routes{some}, the most helpful first", columns)


def repeat_section(page: ReportPage, run: ReportedRun) -> None:
    record = run.account.record
    page.section("Repeat")
    page.text(
        "In the run's folder, these commands repeat it on any number of workers, given the same",
        "versions and class of processor.",
        "It was cut short by the clock or a signal, so they repeat its whole epochs, and may miss "
        "a last gain." * _is_cut_short(record.stop_reason),
        "This run's workers differed in those, so it may not repeat exactly."
        * (not record.repeatable),
    )
    page.commands(commands(run))
    versions = ", ".join(f"{name} {version}" for name, version in record.versions.items())
    label = "Versions that made this page" if run.from_checkpoint else "Versions"
    facts = [
        ("Seed", str(record.seed)),
        (label, versions),
        ("Problem's digest", run.recipe.fingerprint),
    ]
    page.facts([*facts, *(("Notice", note) for note in record.notes)])
    page.facts(_flattened("search", search_table(run.recipe.search)), "Every search setting")


def commands(run: ReportedRun) -> str:
    """A folder with only a recipe in it resumes from the beginning."""
    record, recipe, found = run.account.record, run.recipe, run.account.findings
    again = ["skerry", "resume", AGAIN]
    if _is_cut_short(record.stop_reason) and record.epochs:
        again += ["--max-epochs", str(record.epochs)]
    if recipe.search.stop.max_seconds and record.epochs:  # another machine may be slower
        again += ["--max-seconds", "1e9"]
    lines = [["mkdir", AGAIN], ["cp", SETTINGS, *recipe.files, AGAIN], again]
    if found:
        lines.append(["skerry", "analyze", AGAIN, *_analysis_options(found)])
    if run.posterior:
        asked = run.posterior[0].model_dump(include={"draws", "chains", "seed"})
        lines.append(["skerry", "sample", AGAIN, *(f"--{k}={v}" for k, v in asked.items())])
    return " &&\n".join(map(shlex.join, lines))  # so that nothing is copied over another run


def _is_cut_short(reason: str) -> bool:
    return "max_seconds" in reason or reason in CUT_SHORT


def _analysis_options(found: Findings) -> Iterator[str]:
    free = {name for name, each in found.parameters.items() if each.verdict != "pruned"}
    if found.profiles and free <= set(found.profiles):
        yield "--profiles"
    else:
        yield from (f"--profile={name}" for name in found.profiles)
    if found.bootstrap:
        yield from ("--bootstrap", str(found.bootstrap.refits + found.bootstrap.failed))
    if found.seeds:
        yield from ("--seeds", str(len(found.seeds.seeds)))
    if found.left_out:
        yield "--leave-out"


def _flattened(title: str, table: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    plain = {k: v for k, v in table.items() if v not in (None, []) and not isinstance(v, Mapping)}
    yield f"[{title}]", ", ".join(f"{key} = {compact(value)}" for key, value in plain.items())
    for key, value in table.items():
        if isinstance(value, Mapping):
            yield from _flattened(f"{title}.{key}", value)
