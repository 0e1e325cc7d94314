"""What decides the last bits of a result, besides the problem, the settings and the seed."""

import platform
import sys
from collections.abc import Collection
from pathlib import Path

import llvmlite
import numpy as np
import scipy

from skerry.cluster.version import VERSION
from skerry.cluster.workers.blas import libraries

_SOFTWARE = " ".join(
    [
        f"skerry-{VERSION}",
        f"python-{sys.version_info.major}.{sys.version_info.minor}",
        *(f"{library.__name__}-{library.__version__}" for library in (np, scipy, llvmlite)),
    ]
)


def this_platform() -> str:
    """Describe the instruction set, NumPy's BLAS, and the versions of the code that computes."""
    simd = np.show_config(mode="dicts").get("SIMD Extensions", {})
    # OpenBLAS picks kernels by the processor's make. SciPy's copy is loaded only in some workers.
    own = [each for each in libraries() if "numpy" in Path(each.filepath).parent.name]
    kernels = [str(getattr(each, "architecture", None)) for each in own]
    return " ".join([platform.machine(), *simd.get("found", []), *kernels, _SOFTWARE])


def is_repeatable(platforms: Collection[str]) -> bool:
    """Say whether epochs ran on one platform, with the versions that this process reports."""
    return len(platforms) <= 1 and all(each.endswith(_SOFTWARE) for each in platforms)
