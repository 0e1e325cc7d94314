import subprocess
import sys

PROGRAM = """
import os, numpy
from threadpoolctl import threadpool_info, threadpool_limits
from skerry.cluster.blas import one_thread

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
