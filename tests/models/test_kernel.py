import runpy
import zipfile

import llvmlite.binding as llvm
import numpy as np
import pytest

from skerry.models.gma.power_law import integrate
from skerry.models.integrator.sparse_lu import SparseLU
from skerry.models.integrator.stepping import Method
from skerry.models.kernel import machine
from skerry.models.kernel.elementary import LOG_OF_ZERO, exp2, log2
from skerry.models.kernel.emit import Code
from skerry.models.kernel.machine import compile_for, kernel
from skerry.models.ode.elimination import eliminate
from skerry.models.sensitivity import sweeps
from tests.models.reference import FEATURES_TRUE, every_feature


def elementary(code):
    x = code.reals("x", code.lanes)
    for index in code.range(0, code.integer("count")):
        code.reals("logs", code.lanes)[index] = log2(x[index])
        code.reals("powers", code.lanes)[index] = exp2(x[index])


def solve_both_ways(code):
    lu, matrix = SparseLU(code), code.reals("matrix")
    lu.factor(matrix, code.reals("scratch"))
    lu.solve(matrix, code.reals("plain"))
    lu.solve_transposed(matrix, code.reals("transposed"))


def apply(x):
    x = np.array(x, dtype=float)
    logs, powers = np.empty_like(x), np.empty_like(x)
    kernel(elementary, 4).bind()(x=x, logs=logs, powers=powers, count=len(x) // 4)
    return logs, powers


def test_logarithms_and_powers_match_numpy_over_the_whole_range():
    exponents = np.random.default_rng(0).uniform(-1021, 1022, 40_000)
    assert apply(2**exponents)[0] == pytest.approx(exponents, abs=5e-13, rel=0)
    assert apply(exponents)[1] == pytest.approx(2**exponents, rel=5e-12, abs=0)


def test_the_ends_of_the_range_saturate():
    assert apply([0, -1, 1, 2])[0].tolist() == [LOG_OF_ZERO, LOG_OF_ZERO, 0, 1]
    assert apply([LOG_OF_ZERO, 0, 3, 2000])[1].tolist() == [0, 1, 8, np.inf]


@pytest.mark.parametrize("seed", range(8))
def test_sparse_lu_solves_as_a_dense_one_does(seed):
    rng = np.random.default_rng(seed)
    size = int(rng.integers(1, 80))
    dense = rng.normal(size=(size, size)) * (rng.random((size, size)) < 3 / size) + 9 * np.eye(size)
    rows, columns = np.nonzero(dense)
    pattern = eliminate(size, rows, columns)
    matrix, right = np.zeros(len(pattern.keys)), rng.normal(size=size)
    matrix[pattern.position(rows, columns)] = dense[rows, columns]
    vectors = {"plain": right.copy(), "transposed": right.copy()}
    run = kernel(solve_both_ways, 1).bind(states=size, **pattern.arguments())
    run(matrix=matrix, scratch=np.empty(size), **vectors)
    assert vectors["plain"] == pytest.approx(np.linalg.solve(dense, right))
    assert vectors["transposed"] == pytest.approx(np.linalg.solve(dense.T, right))


def test_a_hub_is_eliminated_last_and_causes_no_fill():
    spokes, hub = np.arange(1, 50), np.zeros(49, dtype=int)
    pattern = eliminate(50, np.concatenate([hub, spokes]), np.concatenate([spokes, hub]))
    assert len(pattern.keys) == 50 + 2 * 49


@pytest.mark.parametrize("width", [2, 4])
def test_narrower_registers_give_the_same_bits(monkeypatch, width):
    x = FEATURES_TRUE * np.random.default_rng(0).uniform(0.8, 1.2, (20, len(FEATURES_TRUE)))
    native = every_feature().costs(x)
    monkeypatch.setattr("skerry.models.gma.system.register_width", lambda: width)
    assert np.isfinite(native).all()
    assert np.array_equal(every_feature().costs(x), native)


@pytest.mark.parametrize(
    ("write", "options"),
    [(integrate, (Method.SETTLING,)), (sweeps.backward, (True,))],
    ids=["ode", "adjoint"],
)
def test_kernels_compile_for_arm(write, options):
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    target = llvm.Target.from_triple("aarch64-unknown-linux-gnu").create_target_machine()
    code = Code(4)
    write(code, *options)
    elf_machine = compile_for(target, code)[18:20]
    assert int.from_bytes(elf_machine, "little") == 183  # EM_AARCH64


def test_a_damaged_or_unwritable_cache_only_costs_time(tmp_path, monkeypatch):
    def logs():
        machine.kernel.cache_clear()
        return apply([1, 2, 4, 8])[0].tolist()

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert logs() == logs() == [0, 1, 2, 3]
    [stored] = (tmp_path / "skerry").iterdir()
    stored.write_bytes(stored.read_bytes()[:100])
    assert logs() == [0, 1, 2, 3]
    assert zipfile.is_zipfile(stored)
    monkeypatch.setenv("XDG_CACHE_HOME", str(stored))  # a file, so no folder can be made in it
    assert logs() == [0, 1, 2, 3]


def test_an_array_of_the_wrong_type_is_refused():
    with pytest.raises(TypeError, match="contiguous float64"):
        kernel(elementary, 4).bind(x=np.zeros(4, dtype=np.float32))


def test_an_edited_kernel_is_compiled_anew_wherever_its_source_is(tmp_path):
    results = []
    for factor in (2.0, 3.0):
        path = tmp_path / str(factor) / "own.py"
        path.parent.mkdir()
        path.write_text(f"def scale(code):\n    code.reals('x')[0] *= {factor}\n")
        kernel(runpy.run_path(str(path))["scale"], 1).bind()(x=(x := np.ones(1)))
        results.append(x[0])
    assert results == [2, 3]
