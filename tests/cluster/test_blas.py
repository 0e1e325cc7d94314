import subprocess
import sys
from types import SimpleNamespace

from skerry.cluster.workers import platforms

PROGRAM = """
import os, numpy
from threadpoolctl import threadpool_info, threadpool_limits
from skerry.cluster.workers.blas import one_thread

def threads():
    return [library["num_threads"] for library in threadpool_info()]

threadpool_limits(3)
before, loaded = dict(os.environ), len(threads())
with one_thread():
    with one_thread():
        import scipy.linalg
    assert len(threads()) > loaded and set(threads()) == {1}, threads()
assert set(threads()) == {3}, threads()
assert dict(os.environ) == before
"""


def test_the_limit_reaches_late_libraries_and_is_undone_for_them_too():
    subprocess.run([sys.executable, "-c", PROGRAM], check=True)


def test_workers_whose_numpy_has_other_blas_kernels_are_another_platform(monkeypatch):
    def platform(**kernels):
        found = [
            SimpleNamespace(filepath=f"{owner}.libs/blas.so", architecture=kind)
            for owner, kind in kernels.items()
        ]
        monkeypatch.setattr(platforms, "libraries", lambda: found)
        return platforms.this_platform()

    assert platform(numpy="Haswell") != platform(numpy="SkylakeX")
    assert platform(numpy="Haswell") == platform(numpy="Haswell", scipy="SkylakeX")
