"""Turns a kernel into machine code for this processor, keeps it on disk, and calls it."""

import contextlib
import ctypes
import hashlib
import json
import os
import struct
import tempfile
import threading
import uuid
import zipfile
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite
import llvmlite.binding as llvm
import numpy as np
from numpy.typing import NDArray

from skerry.models.core.arrays import Floats
from skerry.models.kernel.emit import Code

_COMPILING = threading.Lock()


class Kernel:
    """A compiled function. A call releases the interpreter's lock."""

    def __init__(self, machine_code: bytes, arguments: Mapping[str, str]) -> None:
        builder = llvm.JITLibraryBuilder().add_object_img(machine_code).add_current_process()
        self._library = builder.export_symbol("kernel").link(_linker(), uuid.uuid4().hex)
        self.address: int = self._library["kernel"]
        self._function = ctypes.CFUNCTYPE(None, ctypes.c_char_p)(self.address)
        self._dtypes = {
            name: None if label in ("int", "float") else np.dtype(label)
            for name, label in arguments.items()
        }
        self._layout = struct.Struct("".join("qd"[x == "float"] for x in arguments.values()))

    def bind(self, **fixed: Any) -> Callable[..., None]:
        """Give the arguments that usually stay the same. Unused ones are ignored."""
        known = [self._word(name, fixed[name]) if name in fixed else 0 for name in self._dtypes]
        places = {name: place for place, name in enumerate(self._dtypes)}
        needed = places.keys() - fixed.keys()

        def call(_alive: object = fixed, /, **given: Any) -> None:
            if not needed <= given.keys():
                raise TypeError(f"kernel arguments are missing: {needed - given.keys()}")
            words = known.copy()
            for name, value in given.items():
                if name in places:
                    words[places[name]] = self._word(name, value)
            self._function(self._layout.pack(*words))

        return call

    def _word(self, name: str, value: Any) -> Any:
        dtype = self._dtypes[name]
        if dtype is None:
            return value
        flags = value.flags
        if value.dtype != dtype or not flags.c_contiguous:
            raise TypeError(f"kernel argument {name} must be a contiguous {dtype} array")
        return _address(value) if flags.writeable and value.size else value.ctypes.data


def _address(array: NDArray[Any]) -> int:
    """This is three times as quick as `array.ctypes.data`, which tells in a small model."""
    return ctypes.addressof(ctypes.c_char.from_buffer(array.data))


@cache
def kernel(write: Callable[..., None], lanes: int, *options: object) -> Kernel:
    """Return the kernel that `write(code, *options)` describes, compiled once per machine."""
    with _COMPILING:
        own = write.__qualname__, _digest(Path(write.__code__.co_filename))
        identity = repr((own, lanes, options, _fingerprint()))
        path = _cache_folder() / f"{hashlib.sha256(identity.encode()).hexdigest()[:32]}.zip"
        with contextlib.suppress(OSError, zipfile.BadZipFile), zipfile.ZipFile(path) as stored:
            return Kernel(stored.read("kernel.o"), json.loads(stored.read("arguments.json")))
        code = Code(lanes, avx512=register_width() == 8)
        write(code, *options)
        machine_code = compile_for(_target(), code)
        with contextlib.suppress(OSError):  # a read-only home costs only time
            _store(path, machine_code, code.arguments)
        return Kernel(machine_code, code.arguments)


def compile_for(target: llvm.TargetMachine, code: Code) -> bytes:
    """Optimise a kernel and return its object file."""
    module = llvm.parse_assembly(code.finish())
    module.triple, module.data_layout = target.triple, str(target.target_data)
    module.verify()
    tuning = llvm.create_pipeline_tuning_options(speed_level=2)
    # The loops are over a few sparse entries, and the vectors are explicit already.
    tuning.loop_vectorization = tuning.slp_vectorization = tuning.loop_unrolling = False
    passes = llvm.create_pass_builder(target, tuning)
    if not code.is_optimised:
        passes.getModulePassManager().run(module, passes)
    return bytes(target.emit_object(module))


@cache
def register_width() -> int:
    """Return the number of doubles in one of this processor's vector registers."""
    features = processor()[1].split(",")
    return 8 if "+avx512f" in features else 4 if "+avx" in features else 2


def processor() -> tuple[str, str]:
    """Return the name and the features of the processor that kernels are made for."""
    return llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()


def aligned(size: int) -> Floats:
    """Return zeros that start on a cache line, so that no vector straddles two."""
    memory = np.zeros(size + 7)
    offset = -(_address(memory) // 8) % 8
    return memory[offset : offset + size]


@cache
def _linker() -> Any:
    """Code must lie within 2 GB of its constants. Unlike MCJIT, JITLink maps them together."""
    return llvm.create_lljit_compiler(_target(), use_jit_link=True)


def _target() -> llvm.TargetMachine:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(
        *processor(),
        reloc="pic",
        codemodel="small",  # so that a constant is one load
        jit=True,
    )


@cache
def _fingerprint() -> tuple[str, ...]:
    """Name everything that the machine code depends on."""
    source = [_digest(file) for file in sorted(Path(__file__).parents[1].rglob("*.py"))]
    return *source, llvmlite.__version__, llvm.get_process_triple(), *processor()


@cache
def _digest(file: Path) -> str:
    """Code that has no file, as in a notebook, gets a digest that no later process shares."""
    return hashlib.sha256(file.read_bytes() if file.is_file() else os.urandom(16)).hexdigest()


def _cache_folder() -> Path:
    folder = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    # Machine code must never come from the working folder. Nothing can be made below os.devnull.
    return Path(folder if os.path.isabs(folder) else os.devnull) / "skerry"


def _store(path: Path, machine_code: bytes, arguments: Mapping[str, str]) -> None:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        draft = Path(folder, path.name)
        with zipfile.ZipFile(draft, "w") as archive:
            archive.writestr("kernel.o", machine_code)
            archive.writestr("arguments.json", json.dumps(arguments))
        draft.replace(path)
