"""Runs chains across the workers, and keeps them in chains.npz, from which it resumes."""

import io
import zipfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from skerry.analysis.mcmc.chain import BLOCK, WARM_BLOCKS, Chain
from skerry.analysis.mcmc.density import Density
from skerry.analysis.mcmc.mixture import Mixture
from skerry.analysis.mcmc.modes import modes
from skerry.analysis.running import saving
from skerry.cluster.batches import BatchMap
from skerry.cluster.storage.store import RunStore
from skerry.cluster.workers.cores import Workers
from skerry.console.terminal import warn
from skerry.models.core.arrays import Floats
from skerry.runs.findings import CHAINS

_FORMAT = 1


def blocks_for(draws: int, chains: int) -> int:
    """Return how many blocks each chain needs, for so many draws in all."""
    return WARM_BLOCKS - (-draws // (chains * BLOCK))


def saved_blocks(store: RunStore) -> int:
    arrays = _stored(store)
    return sum(int(arrays[key]) for key in arrays if key.endswith("/blocks"))


@dataclass
class Sampler:
    """`store` must be locked. `report` takes the blocks that are done, and the Ray workers."""

    density: Density
    known: Sequence[Floats]  # other good fits
    fit: str
    seed: int
    count: int  # of chains
    store: RunStore
    report: Callable[[int, int], None]

    def run(self, blocks: int, workers: Workers, address: str | None) -> Floats:
        """Return (chains, draws, coordinates). Longer chains begin with the draws of shorter."""
        chains, draws = self._resumed() or self._begun()
        # Number n is the block n // count of the chain n % count.
        left = [
            n
            for n in range(blocks * self.count)
            if n // self.count >= chains[n % self.count].blocks
        ]

        def order(number: int) -> bytes:
            return _packed(_arrays(chains[number % self.count]) | {"number": number % self.count})

        def save() -> None:
            own = (
                _arrays(c) | {"draws": np.concatenate(d)}
                for c, d in zip(chains, draws, strict=True)
            )
            named = {f"{n}/{key}": v for n, each in enumerate(own) for key, v in each.items()}
            self.store.write(CHAINS, _packed(named | {"about": self._about}))

        batches = BatchMap(_Worker(self.density, self.seed), order, workers, address, warn)
        with saving(save) as changed, closing(batches.run(left, stride=self.count)) as rounds:
            for finished in rounds:
                for number, answer in finished:
                    arrays = _unpacked(answer)
                    chains[number % self.count] = _chain(arrays)
                    draws[number % self.count].append(arrays["draws"])
                changed(bool(finished))
                self.report(sum(min(c.blocks, blocks) for c in chains), batches.remote_workers)
        self.report(blocks * self.count, 0)
        return np.array([np.concatenate(own)[: (blocks - WARM_BLOCKS) * BLOCK] for own in draws])

    @property
    def _about(self) -> str:
        return f"format {_FORMAT}, fit {self.fit}, seed {self.seed}, chains {self.count}"

    def _begun(self) -> tuple[list[Chain], list[list[Floats]]]:
        rng, size = _stream(self.seed, 0, 0), len(self.density.box)
        found = modes(self.density, self.known, rng, lambda: self.report(0, 0))
        chains = [Chain.begun(self.density, found, number, rng) for number in range(self.count)]
        return chains, [[np.empty((0, size))] for _ in chains]

    def _resumed(self) -> tuple[list[Chain], list[list[Floats]]] | None:
        if (arrays := _stored(self.store)).get("about") != self._about:
            return None
        own = [
            {key.partition("/")[2]: v for key, v in arrays.items() if key.startswith(f"{number}/")}
            for number in range(self.count)
        ]
        return [_chain(each) for each in own], [[each["draws"]] for each in own]


@dataclass(frozen=True)
class _Worker:
    density: Density
    seed: int

    def __call__(self, order: bytes) -> bytes:
        chain = _chain(arrays := _unpacked(order))
        rng = _stream(self.seed, int(arrays["number"]), 1 + chain.blocks)
        chain, draws = chain.advanced(self.density, rng)
        return _packed(_arrays(chain) | {"draws": draws})


def _stream(seed: int, chain: int, block: int) -> np.random.Generator:
    """The first number keeps these apart from the streams of an analysis."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(1, chain, block)))


def _arrays(chain: Chain) -> dict[str, Any]:
    own = {each.name: getattr(chain, each.name) for each in fields(Chain)}
    mixture = own.pop("mixture")
    return own | {each.name: getattr(mixture, each.name) for each in fields(Mixture)}


def _chain(arrays: Mapping[str, Any]) -> Chain:
    mixture = Mixture(*(arrays[each.name] for each in fields(Mixture)))
    own = {each.name: arrays[each.name] for each in fields(Chain) if each.name != "mixture"}
    return Chain(mixture=mixture, **own)


def _packed(arrays: Mapping[str, Any]) -> bytes:
    np.savez(file := io.BytesIO(), **arrays)
    return file.getvalue()


def _unpacked(content: bytes) -> dict[str, Any]:
    with np.load(io.BytesIO(content), allow_pickle=False) as arrays:
        return {key: value if value.ndim else value.item() for key, value in arrays.items()}


def _stored(store: RunStore) -> dict[str, Any]:
    try:
        return _unpacked(store.read(CHAINS)) if store.exists(CHAINS) else {}
    except (ValueError, EOFError, zipfile.BadZipFile):
        warn(f"{store.location}: {CHAINS} is damaged, so the chains begin again.")
        return {}
