"""Checkpoints: one Arrow file each, with a row per array, a JSON manifest and a checksum."""

import json
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from skerry.cluster.search.archipelago import Saved
from skerry.cluster.search.job import SearchJob
from skerry.cluster.search.outcome import Outcome
from skerry.cluster.search.tally import RunTotals
from skerry.cluster.storage.checkpoint_names import checkpoint_name, checkpoint_names
from skerry.cluster.storage.store import RunStore
from skerry.cluster.storage.tables import binary_column
from skerry.cluster.workers.platforms import is_repeatable
from skerry.islands.core.population import Population
from skerry.islands.core.stored import from_arrays, from_json, to_arrays, to_json
from skerry.islands.core.tolerances import CostTolerances
from skerry.islands.state import IslandState
from skerry.models.core.arrays import Floats
from skerry.models.core.errors import InputError
from skerry.models.core.objective import Objective

FORMAT = 1
_DAMAGE = (pa.ArrowException, OSError, ValueError, KeyError, TypeError)


@dataclass(frozen=True, eq=False)
class Checkpoint:
    tally: RunTotals
    saved: Saved
    starts: Floats | None  # kept until the first epoch has used them

    def outcome(
        self, objective: Objective, islands: int, stop_reason: str, logs: list[pa.Table]
    ) -> Outcome:
        """Describe the whole epochs of a search. `logs` are its history and its migrations."""
        tally, snapshots = self.tally, self.saved.snapshots
        return Outcome(
            x=objective.box.nominal() if tally.x is None else np.array(tally.x),
            cost=tally.cost,
            stop_reason=stop_reason,
            epochs=tally.epochs,
            evaluations=tally.evaluations,
            failures={status.name.lower(): count for status, count in tally.failures().items()},
            seconds=tally.seconds,
            resumed_from_epoch=None,
            populations=tuple(state.population for _, state in snapshots.values()),
            history=logs[0],
            migrations=logs[1],
            repeatable=is_repeatable(tally.platforms),
            islands=islands,
            agreeing_islands=tally.agreeing_islands(tally.cost, CostTolerances.of(objective)),
            minima=tuple(tally.minima),
            landmark=None if tally.landmark is None else np.array(tally.landmark),
            tightening=tally.tightening,
            work=tally.work,
        )


def write_checkpoint(store: RunStore, job: SearchJob, checkpoint: Checkpoint) -> None:
    """Add a checkpoint, and keep one older in case this one is damaged later."""
    saved = checkpoint.saved
    arrays: dict[str, NDArray[Any]] = {}
    for island, (epochs, state) in saved.snapshots.items():
        arrays |= to_arrays(state, f"state/{epochs}/{island}/")
    for epoch, sent in saved.emigrants.items():
        for island, migrants in sent.items():
            arrays |= to_arrays(migrants, f"emigrants/{epoch}/{island}/")
    if checkpoint.starts is not None:
        arrays["starts"] = checkpoint.starts
    manifest = {"format": FORMAT, "search": _identity(job), "tally": to_json(checkpoint.tally)}
    name = checkpoint_name(saved.epochs)
    store.write(name, _encode(manifest, arrays))
    for old in [other for other in checkpoint_names(store) if other < name][:-1]:
        store.delete(old)


def load_checkpoint(
    store: RunStore, job: SearchJob, notify: Callable[[str], None]
) -> Checkpoint | None:
    """Return the newest checkpoint that is whole. Damaged newer ones are removed."""
    for name in reversed(checkpoint_names(store)):
        data = store.read(name)
        try:
            manifest, arrays = _decode(data)
        except _DAMAGE:
            notify(f"{name} is damaged, so the run goes on from before it.")
            store.delete(name)
            continue
        if manifest["format"] != FORMAT:
            raise InputError(
                f"{store.location}: {name} has format {manifest['format']}, and this skerry reads "
                f"format {FORMAT}. Resume it with the version that wrote it."
            )
        identity = _identity(job)
        for key, value in manifest["search"].items():
            if not _agrees(value, identity.get(key)):
                raise InputError(
                    f"{store.location} was searched with different {key}. Only the limits can "
                    "change when a run is resumed; for other changes, start a new run."
                )
        return _assemble(from_json(RunTotals, manifest["tally"]), arrays)
    return None


def read_checkpoint(store: RunStore) -> Checkpoint | None:
    """Return the newest whole checkpoint. It changes nothing, and needs no lock."""
    tried: set[str] = set()
    # Listed afresh each time, since a live run removes its older checkpoints.
    while names := set(checkpoint_names(store)) - tried:
        tried.add(name := max(names))
        with suppress(*_DAMAGE):
            manifest, arrays = _decode(store.read(name))
            if manifest["format"] == FORMAT:
                return _assemble(from_json(RunTotals, manifest["tally"]), arrays)
    return None


def _identity(job: SearchJob) -> dict[str, Any]:
    box = job.objective.box
    settings = job.settings.model_dump(mode="json", exclude={"stop"})
    return {
        "seed": job.seed,
        "parameters": list(box.names),
        "bounds": [box.lower.tolist(), box.upper.tolist(), box.log.tolist()],
        **{f"search.{key}": value for key, value in settings.items()},
    }


def _agrees(stored: Any, now: Any) -> bool:
    """Compare JSON values, leaving out the settings that are newer than the checkpoint."""
    if isinstance(stored, dict) and isinstance(now, dict):
        return all(_agrees(value, now.get(key)) for key, value in stored.items())
    if isinstance(stored, list) and isinstance(now, list):
        return len(stored) == len(now) and all(map(_agrees, stored, now))
    return bool(stored == now)


def _assemble(tally: RunTotals, arrays: dict[str, NDArray[Any]]) -> Checkpoint:
    starts = arrays.pop("starts", None)
    groups: dict[tuple[str, int, int], dict[str, NDArray[Any]]] = defaultdict(dict)
    for name, array in arrays.items():
        kind, epoch_text, island_text, key = name.split("/", 3)
        groups[kind, int(epoch_text), int(island_text)][key] = array
    saved = Saved(tally.epochs, {}, {})
    for (kind, epoch, island), group in groups.items():
        if kind == "state":
            saved.snapshots[island] = (epoch, from_arrays(IslandState, group))
        else:
            saved.emigrants.setdefault(epoch, {})[island] = from_arrays(Population, group)
    return Checkpoint(tally, saved, starts)


def _encode(manifest: dict[str, Any], arrays: dict[str, NDArray[Any]]) -> bytes:
    # Memory order is kept because it decides the order of sums, and so the last bits.
    orders = ("F" if np.isfortran(array) else "C" for array in arrays.values())
    layouts = [(a.dtype.str, a.shape, o) for a, o in zip(arrays.values(), orders, strict=True)]
    names = [name.encode() for name in arrays]
    headers = [json.dumps(layout).encode() for layout in layouts]
    contents = [array.tobytes("A") for array in arrays.values()]
    text = json.dumps(manifest).encode()
    rows = pa.Table.from_arrays(
        [
            binary_column(names, pa.large_string()),
            binary_column(headers, pa.large_string()),
            binary_column(contents, pa.large_binary()),
        ],
        names=["name", "layout", "data"],
        metadata={"manifest": text, "crc32": _checksum([text, *names, *headers, *contents])},
    )
    sink = pa.BufferOutputStream()
    with pa.ipc.new_file(sink, rows.schema) as writer:
        writer.write_table(rows)
    return bytes(sink.getvalue())


def _decode(data: bytes) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
    rows = pa.ipc.open_file(data).read_all()
    rows.validate(full=True)
    names, headers, contents = (column.to_pylist() for column in rows.columns)
    text = rows.schema.metadata[b"manifest"]
    parts = [text, *map(str.encode, names), *map(str.encode, headers), *contents]
    if _checksum(parts) != rows.schema.metadata[b"crc32"]:
        raise ValueError("wrong checksum")
    arrays = {}
    for name, header, content in zip(names, headers, contents, strict=True):
        dtype, shape, order = json.loads(header)
        arrays[name] = np.frombuffer(content, dtype).reshape(shape, order=order).copy(order)
    return json.loads(text), arrays


def _checksum(parts: Iterable[bytes]) -> bytes:
    value = 0
    for part in parts:
        value = zlib.crc32(part, value)
    return b"%08x" % value
