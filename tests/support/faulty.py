"""`stream-nb` with frequent snapshots, short transactions, and a writer that can be made to fail.

SIGUSR1 arms the fault named in the file FAULT_FILE: a step of STEPS, then `raise` or `kill`.
"""

import logging
import os
import signal
from pathlib import Path

from stream_nb.cli.main import main
from stream_nb.kafka import clients, port, session
from stream_nb.kafka.model_log import log

STEPS = ["begin", "predictions", "model", "offsets", "commit", "committed"]
_armed = {}


def _reach(step):
    if action := _armed.pop(step, None):
        logging.warning("injected: %s %s", step, action)
        if action == "kill":
            os.kill(os.getpid(), signal.SIGKILL)
        raise port.KafkaFailure("injected")


class FaultyWriter:
    def __init__(self, writer):
        self._writer = writer
        self.close = writer.close

    def begin(self):
        self._writer.begin()
        _reach("begin")

    def send(self, topic, *arguments, **options):
        self._writer.send(topic, *arguments, **options)
        if (step := topic.rpartition("-")[2]) in _armed:
            self._writer.flush()  # so that there is something to abort
            _reach(step)

    def send_offsets(self, *arguments):
        _reach("offsets")
        self._writer.send_offsets(*arguments)

    def commit(self):
        _reach("commit")
        self._writer.commit()
        _reach("committed")


def _connect(config, connect=clients.connect):
    client = connect(config)
    writer = client.writer
    client.writer = lambda name: FaultyWriter(writer(name))
    return client


if __name__ == "__main__":
    clients.connect = _connect
    log.SNAPSHOT_BYTES = 500_000
    port.TRANSACTION_SECONDS = 4
    session.COMMIT_SECONDS = float(os.environ.get("COMMIT_SECONDS", session.COMMIT_SECONDS))
    signal.signal(
        signal.SIGUSR1,
        lambda *_: _armed.update([Path(os.environ["FAULT_FILE"]).read_text().split()]),
    )
    main()
