"""`replay` on activity in several tables."""

import json

import pytest
import yaml

from tests.support import forked
from tests.support.activity import ACTIVITY, assert_features, frame, history
from tests.support.cluster import merged

EVENTS = history(12)


@pytest.fixture
def replay(tmp_path):
    table = frame(EVENTS).sample(frac=1, random_state=0)
    is_profile = table.type == "profile"
    table[~is_profile].drop(columns="plan").to_csv(tmp_path / "activity.csv", index=False)
    table[is_profile][["id", "at", "plan"]].to_csv(tmp_path / "profiles.csv", index=False)

    def run(*files, **changes):
        settings = merged(merged({key: {} for key in ACTIVITY}, ACTIVITY), changes)
        (tmp_path / "c.yaml").write_text(yaml.safe_dump(settings))
        command = ["replay", "-c", "c.yaml", *files, "--json", "--predictions", "out.jsonl"]
        return forked.run(*command, cwd=tmp_path)

    return run


def test_tables_in_any_order_are_merged_by_time(replay, tmp_path):
    done = replay("profiles.csv", "activity.csv", score={"when": {"type": "tikcet"}})
    assert "No event matched score.when." in done.stderr
    result = json.loads(done.stdout)
    assert result["filter_matches"]["score.stop"] == sum(e["type"] == "cancel" for e in EVENTS)
    made = list(map(json.loads, (tmp_path / "out.jsonl").read_text().splitlines()))
    assert len(made) == result["predictions"] > 200
    assert_features(made, EVENTS)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (["activity.csv"], "has no column plan"),
        (["activity.csv", "profiles.csv"], "no file has the column region"),
        (["activity.csv", "./activity.csv"], "named twice"),
    ],
)
def test_files_that_do_not_fit_are_refused(replay, files, message):
    done = replay(*files, features={"region": "categorical"})
    assert (done.returncode, message in done.stderr) == (2, True), done.stderr
