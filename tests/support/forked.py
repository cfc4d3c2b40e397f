"""Starts `stream-nb` as a fork of a process that has loaded the kernel, which saves two seconds.

`test_faults.py`, `test_docs.py` and the benchmarks start a new interpreter instead.
"""

import multiprocessing
import os
import runpy
import signal
import subprocess
import sys
import tempfile

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(["__main__", __name__, "tests.support.compile"])


def _become(module, words, cwd, environment, outputs):
    for number, path in outputs.items():
        os.dup2(os.open(path, os.O_WRONLY), number)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(environment)
    sys.argv[1:], tempfile.tempdir = words, None
    runpy.run_module(module, run_name="__main__")


class Forked:
    """Stands in for `subprocess.Popen` of `python -m MODULE ...`, with named files as outputs."""

    def __init__(self, command, *, cwd, env, stdout=None, stderr=None):
        self._command = _, _, module, *words = list(map(str, command))
        outputs = {number: file.name for number, file in [(1, stdout), (2, stderr)] if file}
        self._process = _CONTEXT.Process(
            target=_become, args=(module, words, cwd, env, outputs), daemon=True
        )
        self._process.start()
        self.pid = self._process.pid

    def poll(self):
        return self._process.exitcode

    def wait(self, timeout=None):
        self._process.join(timeout)
        if self.poll() is None:
            raise subprocess.TimeoutExpired(self._command, timeout)
        return self.poll()

    def send_signal(self, number):
        if self.poll() is None:
            os.kill(self.pid, number)

    def kill(self):
        self.send_signal(signal.SIGKILL)


def run(*words, cwd=".", environment=(), popen=Forked):
    """One command, to its end. The result is that of `subprocess.run`, with its text captured."""
    command = [sys.executable, "-m", "stream_nb", *map(str, words)]
    with tempfile.NamedTemporaryFile("r") as out, tempfile.NamedTemporaryFile("r") as errors:
        env = {**os.environ, **dict(environment)}
        process = popen(command, cwd=cwd, env=env, stdout=out, stderr=errors)
        try:
            status = process.wait(120)
        finally:
            process.kill()
        out.seek(0), errors.seek(0)
        return subprocess.CompletedProcess(command, status, out.read(), errors.read())
