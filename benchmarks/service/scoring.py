"""`POST /score` beside FastAPI, idle and during a backlog. The load comes from wrk."""

import argparse
import json
import subprocess
from dataclasses import replace
from pathlib import Path
from statistics import median

from benchmarks.service.rig import contender, kafka, loaded
from benchmarks.service.workloads import STANDARD
from tests.support.cluster import CLIENTS, until

SCRIPT = """
wrk.method, wrk.body = "POST", [==[%s]==]
wrk.headers["Content-Type"] = "application/json"
function done(summary, latency)
  local errors = summary.errors.status + summary.errors.timeout + summary.errors.read
  print(summary.requests / summary.duration * 1e6, latency:percentile(99) / 1e3, errors)
end
"""


def load(process, folder, connections, seconds, events=None):
    """Requests a second, and the 99th percentile in milliseconds."""
    rows = [json.loads(value) for _, value in replace(STANDARD, events=events or 1).records(1)]
    rows = [{key: value for key, value in row.items() if key != "y"} for row in rows]
    (script := Path(folder, "post.lua")).write_text(
        SCRIPT % json.dumps(rows if events else rows[0])
    )
    command = ["wrk", "-t1", f"-c{connections}", f"-d{seconds}", "-s", script]
    output = subprocess.check_output(
        [*command, f"http://127.0.0.1:{process.port}/score"], text=True
    )
    rate, p99, errors = map(float, output.splitlines()[-1].split())
    assert not errors, output
    return rate, p99


def idle(cluster, rounds):
    with loaded(cluster, workload := replace(STANDARD, events=20_000)) as source:
        ours, peer = source.start(), source.start("benchmarks.service.http_peer")
        ours.reaches("records_total", workload.events)
        until(lambda: peer.get("/docs"))
        for process in (ours, peer):
            load(process, source.folder, 8, 1)
        for connections in (1, 8, 64):
            runs = [
                [load(p, source.folder, connections, 3) for p in (ours, peer)]
                for _ in range(rounds)
            ]
            (rate, p99), (its_rate, its_p99) = (
                map(median, zip(*side, strict=True)) for side in zip(*runs, strict=True)
            )
            ratio = median(a[0] / b[0] for a, b in runs)
            print(
                f"{connections} connections: {rate:,.0f} a second, p99 {p99:.1f} ms; "
                f"FastAPI {its_rate:,.0f}, {its_p99:.1f} ms; {ratio:.2f}x",
                flush=True,
            )
        rate, _ = load(ours, source.folder, 4, 3, events=100)
        print(f"lists of 100: {100 * rate:,.0f} events a second", flush=True)


def backlog(cluster):
    with loaded(cluster, workload := replace(STANDARD, events=1_500_000)) as source:
        for client in CLIENTS:
            with contender(source, workload, client) as deployment:
                process = deployment.start().serving()
                until(lambda process=process: process.metric("records_total"))
                load(process, source.folder, 1, 1)
                before = process.metric("records_total")
                rate, p99 = load(process, source.folder, 4, 6)
                after = process.metric("records_total")
                assert after < workload.events, "the backlog ran out"
                print(
                    f"backlog, {client}: {rate:,.0f} a second, p99 {p99:.1f} ms, "
                    f"beside {(after - before) / 6:,.0f} events a second",
                    flush=True,
                )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3, help="0 skips the idle service")
    options = parser.parse_args()
    with kafka() as cluster:
        if options.rounds:
            idle(cluster, options.rounds)
        backlog(cluster)


if __name__ == "__main__":
    main()
