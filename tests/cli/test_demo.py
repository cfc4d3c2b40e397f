import re
import subprocess
import sys

import pytest

from stream_nb.config import Config
from stream_nb.config.loading import load_config
from stream_nb.demo.stage import SETTINGS
from tests.support.cluster import ROOT


@pytest.mark.parametrize("where", ["embedded", "real"])
def test_the_demo_learns_and_its_alarm_names_the_shifted_feature(where, request):
    options = ["--bootstrap", request.getfixturevalue("broker")] if where == "real" else []
    command = [sys.executable, "-m", "stream_nb", "demo", "--seconds", "10", "--port", "0"]
    done = subprocess.run(command + options, capture_output=True, text=True, timeout=200)
    assert done.returncode == 0, done.stderr
    assert done.stdout.startswith("Status page: http://127.0.0.1:")
    assert re.findall(r"Drift alarm: (\w+)", done.stdout) == ["monthly_charge"]
    assert re.search(r"events a second, accuracy \d+.*churn risk \d+%", done.stdout)


def test_the_demo_runs_the_example_config():
    demo, example = Config.model_validate(SETTINGS), load_config(ROOT / "config/churn.yaml", {})
    assert demo.model_dump(include=set(SETTINGS)) == example.model_dump(include=set(SETTINGS))
