import os
import subprocess
import sys

DEFINE = "from stream_nb.jit import compiled, is_cached\n@compiled\ndef {}(): return {}"
CALLER = "from callee import inner\n" + DEFINE.format("outer", "inner()")
ASK = "from caller import *; print(is_cached(outer), outer())"


def test_the_cache_is_used_until_a_callee_in_another_file_changes(tmp_path):
    def run(number):
        (tmp_path / "callee.py").write_text(DEFINE.format("inner", number))
        environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
        return subprocess.check_output([sys.executable, "-c", ASK], cwd=tmp_path, env=environment)

    (tmp_path / "caller.py").write_text(CALLER)
    assert [run(1), run(1), run(2)] == [b"False 1\n", b"True 1\n", b"False 2\n"]
