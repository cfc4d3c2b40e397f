"""`stream-nb init --topic`: samples of topics are saved as files, and judged as those are."""

import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

import msgspec

from stream_nb.config import Cluster
from stream_nb.errors import StreamNBError
from stream_nb.formats.inference.infer import infer
from stream_nb.formats.inference.plan import Plan, Setting
from stream_nb.formats.inference.roles import find_id, find_time
from stream_nb.formats.inference.sampling import Request, read_sample
from stream_nb.service.topic_sample import Sampled, sample_topic

_STAND_INS = {"id": "record key", "time": "record timestamp"}  # for a log whose values lack one
_FIRST_RECORDS = 2_000


def infer_topics(request: Request, cluster: Cluster, topics: Sequence[str]) -> Plan:
    with tempfile.TemporaryDirectory() as folder:
        paths = tuple(Path(folder, f"{topic}.jsonl") for topic in topics)

        def named(text: str) -> str:
            for topic, path in zip(topics, paths, strict=True):
                text = text.replace(str(path), f"the topic {topic}")
            return text

        tell, lacking = request.tell, None
        request = replace(request, files=paths, tell=lambda text: tell(named(text)))
        try:
            for topic, path in zip(topics, paths, strict=True):
                records = sample_topic(cluster, topic, tell)
                first = list(islice(records, _FIRST_RECORDS))
                lacking = _lacking(request, path, first) if lacking is None else lacking
                _save(path, chain(first, records), lacking)
            roles = {"id": request.id, "time": request.time} | {
                r: _STAND_INS[r] for r in lacking or ()
            }
            plan = infer(replace(request, id=roles["id"], time=roles["time"]))
        except StreamNBError as error:
            error.args = (named(str(error)),)
            raise
    for role in lacking or ():
        plan.events[role] = Setting(None, f"left out, so it is the {_STAND_INS[role]}", True)
    return plan


def _lacking(request: Request, path: Path, records: list[Sampled]) -> list[str]:
    """A table needs neither an id nor a time."""
    if request.label:
        return []
    has_keys = all(record.key for record in records)
    _save(path, records, ["id"])
    sample = read_sample(replace(request, watch=iter, tell=lambda _: None), path, None, None)
    names = [name for name in sample.columns if name != _STAND_INS["id"]]
    id_field = request.id or find_id(sample, names)
    lacking = ["id"] if has_keys and not id_field else []
    who = id_field or _STAND_INS["id"]
    if who in sample.columns and not (request.time or find_time(sample, names, who)):
        lacking.append("time")
    return lacking


def _save(path: Path, records: Iterable[Sampled], roles: Sequence[str]) -> None:
    with path.open("wb") as file:
        for key, timestamp, value in records:
            if roles and value.startswith(b"{") and value[1:].strip() != b"}":
                given = {"id": key and key.hex(), "time": timestamp}
                added = msgspec.json.encode({_STAND_INS[role]: given[role] for role in roles})
                value = added[:-1] + b"," + value[1:]
            file.write(value.replace(b"\n", b" ").replace(b"\r", b" ") + b"\n")
