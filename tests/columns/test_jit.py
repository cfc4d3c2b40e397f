"""Each use of Numba's private parts, by its effect."""

import os
import subprocess
import sys

import numba
import numpy as np
import pytest

from stream_nb.columns.jit import entry, pinned, step

DEFINE = "from stream_nb.columns.jit import compiled, is_cached\n@compiled\ndef {}(): return {}"
CALLER = "from callee import inner\n" + DEFINE.format("outer", "inner()")
ASK = "from caller import *; print(is_cached(outer), outer())"


def test_the_cache_is_used_until_a_callee_in_another_file_changes(tmp_path):
    def run(number):
        (tmp_path / "callee.py").write_text(DEFINE.format("inner", number))
        environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
        return subprocess.check_output([sys.executable, "-c", ASK], cwd=tmp_path, env=environment)

    (tmp_path / "caller.py").write_text(CALLER)
    assert [run(1), run(1), run(2)] == [b"False 1\n", b"True 1\n", b"False 2\n"]


def test_without_blas_compiled_code_runs_and_scipy_can_still_be_imported():
    program = """
import sys
from stream_nb.columns.jit import inlined, without_blas
without_blas()
print(inlined(lambda x: 2 * x)(4), "scipy.linalg" in sys.modules)
import scipy.linalg.cython_blas
"""
    assert subprocess.check_output([sys.executable, "-c", program]) == b"8 False\n"


def test_an_entry_keeps_no_reference_counts_so_it_cannot_allocate():
    with pytest.raises(numba.NumbaError, match="NRT"):
        entry(lambda n: np.zeros(n).sum())(3)


def test_a_step_is_called_by_compiled_code_and_divides_as_numpy_does():
    inverse = step(lambda x: 1 / x)
    assert numba.njit(lambda x: inverse(x))(0.0) == np.inf
    assert "cpython" not in "".join(inverse.inspect_llvm().values())


def test_a_pinned_call_skips_the_choice_of_a_signature():
    double = entry(lambda x: 2 * x)
    call = pinned(double)
    assert (call(1.5), repr(call(2))) == (3.0, "4.0")
    assert len(double.signatures) == 1
