"""The rules under promtool, and the rules and the dashboard against a running service."""

import json
import re
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from string import Template
from urllib.error import URLError
from urllib.parse import urlencode, urlsplit
from urllib.request import urlopen

import pytest
import yaml

from tests.support.programs import require

ROOT = Path(__file__).parents[2]
FOLDER = ROOT / "deploy/prometheus"
RULES = [
    rule
    for group in yaml.safe_load((FOLDER / "rules.yml").read_text())["groups"]
    for rule in group["rules"]
]
ALERTS = [rule for rule in RULES if "alert" in rule]


@pytest.mark.parametrize("call", ["check config prometheus.yml", "test rules rules_test.yml"])
def test_promtool(call):
    subprocess.run([require("promtool"), *call.split()], cwd=FOLDER, check=True)


def test_every_alert_has_a_silent_case_a_firing_case_and_a_runbook_entry():
    tests = yaml.safe_load((FOLDER / "rules_test.yml").read_text())["tests"]
    cases = [case for test in tests for case in test.get("alert_rule_test", [])]
    names = {alert["alert"] for alert in ALERTS}
    assert {case["alertname"] for case in cases if case["exp_alerts"]} == names
    assert {case["alertname"] for case in cases if not case["exp_alerts"]} == names
    runbook = (ROOT / "docs/runbook.md").read_text()
    assert set(re.findall(r"^## (StreamNB\w+)$", runbook, re.MULTILINE)) == names


@contextmanager
def running(*command, **options):
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextmanager
def prometheus(program, folder, target):
    """The shipped config and rules, with a quicker beat and another target."""
    config = yaml.safe_load((FOLDER / "prometheus.yml").read_text())
    config["global"] = {"scrape_interval": "500ms", "evaluation_interval": "1s"}
    config["rule_files"] = [str(FOLDER / name) for name in config["rule_files"]]
    config["scrape_configs"][0]["static_configs"] = [{"targets": [target]}]
    (folder / "prometheus.yml").write_text(yaml.safe_dump(config))
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    flags = ("--config.file=prometheus.yml", "--storage.tsdb.path=data", "--log.level=warn")

    def ask(path, **arguments):
        with urlopen(f"http://{address}/api/v1/{path}?{urlencode(arguments)}") as reply:
            return json.load(reply)["data"]

    with running(program, *flags, f"--web.listen-address={address}", cwd=folder):
        yield ask


def queries(model):
    dashboard = json.loads((ROOT / "deploy/grafana/dashboards/stream-nb.json").read_text())
    variables = {
        "model": model,
        "shadow": model,
        "window": "5m",
        "__rate_interval": "1m",
        "__range": "1h",
    }
    for panel in dashboard["panels"]:
        for target in panel.get("targets", []):
            expr = Template(target["expr"]).substitute(variables)
            yield f"absent({expr})" if "campaign" in expr else expr  # the demo has none
    yield from (rule["record"] for rule in RULES if "record" in rule)
    # An alert is empty while all is well, so each series that it reads must exist instead.
    for alert in ALERTS:
        yield from re.findall(r"[\w:]*streamnb_[\w:]+|\bup\{.*?\}", alert["expr"])
    yield 'ALERTS{alertname="StreamNBFeatureDrift"}'


def test_every_query_returns_data_from_the_running_service(tmp_path):
    program = require("prometheus")
    command = (sys.executable, "-m", "stream_nb", "demo", "--seconds=24", "--port=0")
    with running(*command, stdout=subprocess.PIPE, text=True) as demo:
        target = urlsplit(demo.stdout.readline().split()[-1]).netloc
        with urlopen(f"http://{target}/state.json") as reply:
            waiting = set(queries(json.load(reply)["name"]))
        with prometheus(program, tmp_path, target) as ask:
            wait_until_ready(ask)
            while waiting and demo.poll() is None:
                waiting = {each for each in waiting if not has_numbers(ask("query", query=each))}
                time.sleep(1)
            assert waiting == set()
            rules = [rule for group in ask("rules")["groups"] for rule in group["rules"]]
            assert [rule["health"] for rule in rules] == ["ok"] * len(RULES)


def wait_until_ready(ask):
    for _ in range(300):
        with suppress(URLError):
            return ask("query", query="up")
        time.sleep(0.1)
    pytest.fail("Prometheus did not start")


def has_numbers(answer):
    values = [series["value"][1] for series in answer["result"]]
    return bool(values) and not {"NaN", "+Inf", "-Inf"} & set(values)
