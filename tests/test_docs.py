"""The docs' commands run, their examples load, their links work and nothing is left out."""

import csv
import json
import math
import os
import re
import signal
import subprocess
import sys
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import get_args

import pytest
import yaml

from stream_nb.cli.main import COMMANDS
from stream_nb.columns.batch import Reason
from stream_nb.config import Config
from stream_nb.config.section import Section
from stream_nb.demo.population import simulate
from tests.support.broker import free_port
from tests.support.cluster import ROOT, Deployment, merged
from tests.support.events import event

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
LEAST = {"events": {"label": "churned"}, "features": {"x": "numeric"}}
# These set up a machine, need Docker or a cluster, or are benchmarks. Their targets are checked.
NOT_RUN = ("make ", "source ", "pip ", "docker ", "kubectl ", "python -m ", "promtool ")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S)


def commands(page):
    return [line for block in blocks(page, "sh") for line in block.splitlines()]


def runnable(page):
    return [line for line in commands(page) if not line.startswith(NOT_RUN)]


def write_csv(path, rows):
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, dict.fromkeys(key for row in rows for key in row))
        writer.writeheader()
        writer.writerows(rows)


def write_activity(path):
    """The made-up activity of one customer in ten."""
    values = (value for day in islice(simulate(math.inf), 120) for value in day.records()[1])
    write_csv(path, [row for row in map(json.loads, values) if row["customer_id"].endswith("0")])


def write_samples(folder):
    rows = [event(n) for n in range(600)]
    rows = [{"customer_id": row.pop("id"), "churned": row.pop("y"), **row} for row in rows]
    write_csv(folder / "customers.csv", rows[:500])
    write_csv(folder / "today.csv", rows[500:])
    dated = [row | {"at": 1_600_000_000 + n * 20_000} for n, row in enumerate(rows)]
    write_csv(folder / "scored.csv", [row | {"churned": ""} for row in dated])
    left = [row for row in dated if row["churned"] == "yes"]
    write_csv(
        folder / "cancellations.csv",
        [{k: r[k] for k in ("customer_id", "at", "churned")} for r in left],
    )
    write_csv(folder / "profiles.csv", [{"customer_id": "c10", "at": "2000-02-01", "plan": "plus"}])
    (folder / "churn.yaml").write_text(yaml.safe_dump(LEAST))
    late = {
        "events": {"id": "customer_id", "time": "at"},
        "labels": {"wait": "30d", "default": "no"},
    }
    (folder / "late.yaml").write_text(yaml.safe_dump(merged(LEAST, late)))


@pytest.mark.parametrize(
    "page", [p for p in PAGES if runnable(p) and p.stem != "runbook"], ids=lambda page: page.name
)
def test_a_pages_commands_run_in_order(page, tmp_path, request):
    write_samples(tmp_path)
    port = str(free_port())
    script = "\n".join(runnable(page)).replace("9108", port)
    script = script.replace("stream-nb demo", "stream-nb demo --seconds 1 --port 0")
    if "activity.csv" in script:
        write_activity(tmp_path / "activity.csv")
    environment = os.environ | {"STREAM_NB_HTTP__PORT": port}
    environment["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    if re.search(r"stream-nb (run|send|tail|model (ex|im)port)", script):
        deployment = Deployment(request.getfixturevalue("broker"), tmp_path, "librdkafka", LEAST)
        request.addfinalizer(deployment.__exit__)
        deployment.create("model", retention_ms="-1")
        environment["STREAM_NB_NAME"] = deployment.name
        environment["STREAM_NB_KAFKA__BOOTSTRAP_SERVERS"] = deployment.address
        environment["STREAM_NB_KAFKA__INPUT_TOPICS"] = deployment.inputs[0]
        environment["STREAM_NB_KAFKA__OUTPUT_TOPIC"] = f"{deployment.name}-predictions"
    with (tmp_path / "output").open("w") as output:
        shell = subprocess.Popen(
            ["bash", "-exo", "pipefail", "-c", script + "\nwait"],
            cwd=tmp_path,
            env=environment,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    try:
        assert shell.wait(200) == 0, (tmp_path / "output").read_text()[-3_000:]
    finally:
        with suppress(ProcessLookupError):
            os.killpg(shell.pid, signal.SIGKILL)


@each_page
def test_what_is_not_run_names_real_targets_and_files(page):
    text = page.read_text()
    for target in re.findall(r"(?:^|`)make ([a-z]+)", text, re.M):
        assert re.search(rf"^{target}:", (ROOT / "Makefile").read_text(), re.M), target
    for module in re.findall(r"python -m ((?:benchmarks|tests)[\w.]+)", text):
        path = ROOT / module.replace(".", "/")
        assert path.with_suffix(".py").exists() or (path / "__main__.py").exists(), module
    for path in re.findall(r"(?<![\w/])((?:deploy|config|tests)/[\w./-]*\w)", text):
        assert (ROOT / path).exists(), path


@each_page
def test_examples_are_valid(page):
    for block in blocks(page, "yaml"):
        Config.model_validate(LEAST | yaml.safe_load(block))
    for block in blocks(page, "json"):
        assert all(isinstance(json.loads(part), dict) for part in re.split(r"\n(?={)", block))


@each_page
def test_links_lead_to_a_file_and_a_heading(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_every_key_command_and_reason_is_documented():
    keys = [
        f"{name}.{key}"
        for name, field in Config.model_fields.items()
        for section in (field.annotation, *get_args(field.annotation))
        if isinstance(section, type) and issubclass(section, Section)
        for key in section.model_fields
    ]
    for page, words in (("config", keys), ("commands", COMMANDS), ("events", get_args(Reason))):
        text = (ROOT / f"docs/{page}.md").read_text()
        assert [word for word in words if f"`{word}" not in text] == []
