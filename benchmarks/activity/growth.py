"""The engine alone, with its changelog encoded and dropped: cost and memory by customers."""

import argparse
import time
from pathlib import Path

from benchmarks.activity.stream import SETTINGS, batches
from stream_nb.config import Config
from stream_nb.engine.engine import Engine
from stream_nb.formats.deserializer import Records
from stream_nb.formats.json_events.json_deserializer import JsonDeserializer
from stream_nb.service.service import warm_up


def megabytes():
    return int(Path("/proc/self/status").read_text().split("VmRSS:")[1].split()[0]) / 1024


def run(settings, customers, events, hot=0.0):
    """Microseconds of processor time an event, and the megabytes that the engine has gained."""
    config = Config.model_validate(settings)
    warm_up(config)
    engine, deserializer = Engine(config, changelog=True), JsonDeserializer(config.event_fields)
    seconds, before = 0.0, None
    for keys, values in batches(customers, events, hot):
        began = time.process_time()
        batch = deserializer.deserialize(Records(values, int, keys))
        while batch:
            batch = batch.after(len(engine.process(batch).batch))
        for source in filter(None, (engine.customers, engine.join)):
            source.partitions.changes()
            source.partitions.commit()
        seconds += time.process_time() - began
        before = before or megabytes()
    return seconds / events * 1e6, megabytes() - before


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--customers", type=int, default=1_000_000)
    parser.add_argument("--hot", action="store_true", help="one id has half of 2 million events")
    options = parser.parse_args()
    if options.hot:
        silence = {"wait": "7d", "when": {"no": {}}, "default": "yes"}
        for name, settings in (
            ("cancellations", SETTINGS),
            ("silence", SETTINGS | {"labels": silence}),
        ):
            usual, hot = (run(settings, 10_000, 2_000_000, share)[0] for share in (0, 0.5))
            print(f"{name}: {usual:.1f} µs an event, and {hot:.1f} with one id in half of them")
        return
    settings = SETTINGS | {"labels": None, "events": SETTINGS["events"] | {"label": "churned"}}
    cost, memory = run(settings, options.customers, options.customers * 3 // 2)
    print(f"{options.customers:,} customers: {cost:.1f} µs an event, {memory:.0f} MB")


if __name__ == "__main__":
    main()
