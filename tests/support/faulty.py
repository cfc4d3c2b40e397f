"""`stream-nb` with frequent snapshots, short transactions, and a producer that can be made to fail.

SIGUSR1 arms the fault named in the file FAULT_FILE: a step of STEPS, then `raise` or `kill`.
Each `pass` in between lets that step succeed once first.
SIGUSR2 logs the model's count of each class, and SIGQUIT every thread's stack. With PRODUCTION set,
transactions keep their usual timeout, and a long pause logs where the loop waits.
"""

import faulthandler
import json
import logging
import os
import signal
import sys
import threading
import time
import traceback
from pathlib import Path

from stream_nb.cli.main import main
from stream_nb.kafka import clients, protocols
from stream_nb.service import service, task
from stream_nb.service.model_log import log

STEPS = ["begin", "predictions", "model", "offsets", "commit", "committed"]
PRODUCTION = bool(os.environ.get("PRODUCTION"))
_armed = {}


def _arm(*_):
    step, *actions = Path(os.environ["FAULT_FILE"]).read_text().split()
    _armed[step] = actions


def _reach(step):
    if action := (_armed.get(step) or [None]).pop(0):
        if action == "pass":
            return
        logging.warning("injected: %s %s", step, action)
        if action == "kill":
            os.kill(os.getpid(), signal.SIGKILL)
        raise protocols.KafkaFailure("injected")


class FaultyProducer:
    def __init__(self, producer):
        self._producer = producer
        self.close, self.flush = producer.close, producer.flush

    def begin(self):
        self._producer.begin()
        _reach("begin")

    def send(self, topic, *arguments, **options):
        self._producer.send(topic, *arguments, **options)
        if _armed.get(step := topic.rpartition("-")[2]):
            self._producer.flush()  # so that there is something to abort
            _reach(step)

    def send_offsets(self, *arguments, **options):
        _reach("offsets")
        self._producer.send_offsets(*arguments, **options)

    def commit(self):
        _reach("commit")
        self._producer.commit()
        _reach("committed")


def _connect(config, name, connect=clients.connect):
    client = connect(config, name)
    producer = client.producer
    client.producer = lambda name: FaultyProducer(producer(name))
    return client


def _explain_pauses(replica):
    while True:
        time.sleep(4)
        if 12 < time.time() - (replica.status.last_commit or 0) < 60:
            stack = traceback.extract_stack(sys._current_frames()[threading.main_thread().ident])
            ours = [f"{each.name}:{each.lineno}" for each in stack if "stream_nb" in each.filename]
            logging.warning("paused in %s", " > ".join(ours[2:]))


def _run(self, *arguments, run=service.Service.run):
    def log_classes(*_):
        logging.warning("classes: %s", json.dumps(self.engine.model.class_counts()))

    signal.signal(signal.SIGUSR2, log_classes)
    if PRODUCTION:
        threading.Thread(target=_explain_pauses, args=[self], daemon=True).start()
    return run(self, *arguments)


if __name__ == "__main__":
    clients.connect = _connect
    log.SNAPSHOT_BYTES = 500_000
    service.Service.run = _run
    faulthandler.register(signal.SIGQUIT)
    if not PRODUCTION:
        protocols.TRANSACTION_SECONDS = 4
    task.COMMIT_SECONDS = float(os.environ.get("COMMIT_SECONDS", task.COMMIT_SECONDS))
    signal.signal(signal.SIGUSR1, _arm)
    main()
