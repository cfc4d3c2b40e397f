import signal
import subprocess
import sys

STUCK = """
import ctypes, threading
from stream_nb.cli.console import stop_on_signals
stop_on_signals(threading.Event(), seconds=0.2)
lock, libc = ctypes.create_string_buffer(64), ctypes.CDLL(None)
libc.pthread_mutex_init(lock, None), libc.pthread_mutex_lock(lock)
print(flush=True)
libc.pthread_mutex_lock(lock)
"""


def test_sigterm_ends_a_process_that_is_stuck_in_a_c_call():
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", STUCK], **pipes) as process:
        try:
            process.stdout.readline()
            process.send_signal(signal.SIGTERM)
            assert process.wait(30) == 1
            assert b"Could not stop" in process.stderr.read()
        finally:
            process.kill()
