"""A screen as data: two files that hold its curves and everything that decides their fits."""

import hashlib
import io
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from typing import IO, Any, Literal, Self

import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from skerry.cluster.storage.store import RunStore
from skerry.cluster.storage.tables import to_parquet
from skerry.models.core.errors import InputError
from skerry.models.core.wording import quoted, suggestion
from skerry.models.curves.options import CurveOptions, parse_options
from skerry.models.curves.scale import Readout, readout_of
from skerry.models.screens.gathering import (
    BATCH_CURVES,
    GROUP,
    ID_PREFIX,
    MAX_BATCH_POINTS,
    MAX_GROUP_POINTS,
    PLATE_FLAGS,
    Gathered,
)
from skerry.models.screens.layout import ScreenLayout
from skerry.models.screens.plates import Plate
from skerry.models.screens.sources import open_source
from skerry.models.screens.well_log import MOST_PLATES
from skerry.runs.stored import SCREEN, encoded, read_record

RECIPE, POINTS, WELLS = SCREEN, "points.parquet", "wells.parquet"
LISTS = ("dose", "response", "sd", "repeat")  # the columns of points.parquet with a value a point
_OF_WELLS = ["plate", "well", "role", "curve", "dose", "reading"]
_MOST_WELLS = MOST_PLATES * 1536


class Labels(BaseModel):
    """What tables and axes call the doses, the responses and the raw readings."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    dose_unit: str = ""
    response_unit: str = ""
    response: str = "response"
    raw: str = "reading"

    def in_dose_unit(self, name: str) -> str:
        return f"{name} ({self.dose_unit})" if self.dose_unit else name


class ScreenRecipe(BaseModel):
    """screen.json. Format 1 ends with `sha256`, and always has a level for the IC50."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    format: Literal[1, 2]
    name: str  # of the table's file
    curves: int = Field(gt=0)
    seed: int = Field(ge=0, lt=2**63, strict=True)
    options: CurveOptions
    reading: dict[str, str]  # how the table was read, in words
    sha256: str  # of points.parquet
    readout: Readout = ""
    plates: list[Plate] = []
    labels: Labels = Field(default_factory=Labels)
    repeats: list[str] = []  # their names, in the order of their numbers
    normalising: float = Field(default=0.0, ge=0)  # as in `Noise`
    wells_sha256: str = ""  # of wells.parquet, if there is one

    @classmethod
    def read(cls, store: RunStore) -> Self:
        if not store.exists(RECIPE):
            raise InputError(
                f"{store.location} has no {RECIPE}. Give a folder that `skerry screen` made."
            )
        return read_record(store, RECIPE, cls)


def screen_files(data: object, *, seed: int | None = None, **options: Any) -> dict[str, bytes]:
    """Read a table, and return the files from which `run_screen` fits it.

    `options` are the fields of `ScreenLayout` and `CurveOptions`. None means the default.
    """
    layout, fitting = _split(options)
    seed = 0 if seed is None else seed
    if isinstance(seed, bool) or not hasattr(seed, "__index__") or not 0 <= seed < 2**63:
        raise InputError(f"seed cannot be {seed!r}. Make it a whole number from 0.")
    # Options in the units of the responses show that these are not meant to be normalised.
    in_units = (fitting.untreated, fitting.ic50_level, fitting.threshold)
    levels = fitting.constrained & {"emin", "emax", "beta"}
    source = open_source(data, layout, finds_controls=in_units == (None,) * 3 and not levels)
    if source.layout.control:
        if fitting.untreated is not None:
            raise InputError("--untreated is for data that are normalised already. Leave it out.")
        untreated = 100.0 if source.layout.positive_control else 1.0
        fitting = fitting.model_copy(update={"untreated": untreated})
    sink = io.BytesIO()
    with tempfile.TemporaryFile() as spill:
        gathered = Gathered(source, spill, fitting.is_grouped)
        labels = Labels(**gathered.labels())
        batches = gathered.batches()
        first = next(batches)
        schema = first.schema.with_metadata({"format": "1"})
        repetitive = ["dose.list.element"]
        with pq.ParquetWriter(sink, schema, compression="zstd", use_dictionary=repetitive) as file:
            file.write_table(first)
            for batch in batches:
                file.write_table(batch)
    points, wells = sink.getvalue(), gathered.wells()
    more = {} if wells is None else {WELLS: to_parquet(wells)}
    recipe = ScreenRecipe(
        format=2,
        name=source.name,
        curves=gathered.curves,
        seed=int(seed),
        options=fitting,
        reading=gathered.describe(),
        sha256=hashlib.sha256(points).hexdigest(),
        readout=readout_of(gathered.response_headers()),
        plates=gathered.plates(),
        labels=labels,
        repeats=gathered.repeats(),
        normalising=gathered.normalising_error(),
        wells_sha256=hashlib.sha256(more[WELLS]).hexdigest() if more else "",
    )
    return {RECIPE: encoded(recipe), POINTS: points} | more


def check_files(files: Mapping[str, bytes]) -> ScreenRecipe:
    """Refuse files from elsewhere unless they are as `screen_files` makes them."""
    if set(files) - {WELLS} != {RECIPE, POINTS}:
        raise InputError(f"a screen is the two files {RECIPE} and {POINTS}, and any {WELLS}.")
    try:
        recipe = ScreenRecipe.model_validate_json(files[RECIPE])
    except ValidationError as error:
        raise InputError(f"{RECIPE}: {_fault(error)}. Use this version of skerry.") from None
    open_points(io.BytesIO(files[POINTS]), recipe, POINTS)
    if recipe.wells_sha256 or WELLS in files:
        checked_wells(files.get(WELLS, b""), recipe, WELLS)
    return recipe


def read_wells(store: RunStore, recipe: ScreenRecipe) -> pa.Table | None:
    if not recipe.wells_sha256:
        return None
    content = store.read(WELLS) if store.exists(WELLS) else b""
    return checked_wells(content, recipe, f"{store.location}: {WELLS}")


def checked_wells(content: bytes, recipe: ScreenRecipe, name: str) -> pa.Table:
    with suppress(pa.ArrowException, OSError):
        if hashlib.sha256(content).hexdigest() == recipe.wells_sha256:
            file = pq.ParquetFile(pa.BufferReader(content))
            if file.schema_arrow.names == _OF_WELLS and file.metadata.num_rows <= _MOST_WELLS:
                return file.read(use_threads=False)
    raise InputError(f"{name} is damaged, or is not this screen's. Screen the table again.")


def open_points(file: IO[bytes], recipe: ScreenRecipe, name: str) -> pq.ParquetFile:
    """Check points.parquet against its recipe. Each of its row groups is a batch."""
    digest = hashlib.sha256()
    while block := file.read(1 << 20):
        digest.update(block)
    try:
        if digest.hexdigest() == recipe.sha256 and _is_sound(
            points := pq.ParquetFile(file), recipe
        ):
            return points
    except (pa.ArrowException, OSError):
        pass
    raise InputError(f"{name} is damaged, or is not this screen's. Screen the table again.")


def _is_sound(points: pq.ParquetFile, recipe: ScreenRecipe) -> bool:
    kinds = {field.name: field.type for field in points.schema_arrow}
    lists = [kinds.pop(name, None) for name in {"dose", "response"} | set(LISTS) & set(kinds)]
    is_grouped = kinds.pop(GROUP, None) == pa.float64()
    groups = [points.metadata.row_group(number) for number in range(points.num_row_groups)]
    return (
        points.metadata.num_rows == recipe.curves
        and all(kind == pa.large_list(pa.float64()) for kind in lists)
        and [name for name in kinds if not name.startswith(ID_PREFIX)]
        in (["curve"], ["curve", PLATE_FLAGS])
        and set(kinds.values()) == {pa.large_string()}
        and is_grouped == recipe.options.is_grouped
        and all(
            0 < each.num_rows <= (MAX_GROUP_POINTS if is_grouped else BATCH_CURVES)
            for each in groups
        )
        and all(
            group.column(index).num_values <= MAX_BATCH_POINTS
            for group in groups
            for index in range(group.num_columns)
        )
    )


def _split(options: Mapping[str, Any]) -> tuple[ScreenLayout, CurveOptions]:
    known = [*ScreenLayout.model_fields, *CurveOptions.model_fields]
    for key in options:
        if key not in known:
            raise InputError(f"unknown option {quoted(key)}.{suggestion(key, known)}")
    fitting = {key: value for key, value in options.items() if value is not None}
    try:
        layout = ScreenLayout(
            **{k: fitting.pop(k) for k in ScreenLayout.model_fields & fitting.keys()}
        )
    except ValidationError as error:
        raise InputError(f"{_fault(error)}.") from None
    return layout, parse_options(fitting | {"compare": layout.compare})


def _fault(error: ValidationError) -> str:
    fault = error.errors()[0]
    return ": ".join([*map(str, fault["loc"][:1]), fault["msg"].removeprefix("Value error, ")])
