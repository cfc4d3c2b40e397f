"""`init` on activity logs, and on a table whose labels come later."""

import csv
import json
import random
import shlex
from datetime import UTC, datetime, timedelta

import pytest
from click.testing import CliRunner

from stream_nb.cli import init, replay
from stream_nb.config.loading import load_config
from stream_nb.errors import StreamNBError
from stream_nb.formats.inference import sample, timelines

DAY = timedelta(days=1)


def at(day):
    return (datetime(2024, 1, 1, tzinfo=UTC) + day * DAY).isoformat(timespec="seconds")


def invoke(command, *arguments):
    return CliRunner().invoke(command, list(arguments), catch_exceptions=False).stdout


def write(path, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        if path.suffix == ".csv":
            writer = csv.DictWriter(file, list({key: 0 for row in rows for key in row}))
            writer.writeheader()
            writer.writerows(rows)
        else:
            file.writelines(json.dumps(row) + "\n" for row in rows)


@pytest.fixture
def infer(tmp_path, monkeypatch):
    """Write the files, run init, and return the config and its text."""
    monkeypatch.chdir(tmp_path)

    def infer(files, *options):
        for name, rows in files.items():
            write(tmp_path / name, rows)
        text = invoke(init.command, *(name for name in files if name not in options), *options)
        (tmp_path / "config.yaml").write_text(text, encoding="utf-8")
        return load_config(tmp_path / "config.yaml", {}), text

    return infer


def replayed(text):
    """Run the command in the config's header."""
    result = json.loads(invoke(replay.command, *shlex.split(text.split("\n")[1])[3:], "--json"))
    assert result["rejected"] == 0
    return result


def subscriptions(customers=150, cancel="cancel"):
    """Those who leave all but stop logging in a month before."""
    draw, rows = random.Random(0), []
    for who in range(customers):
        end = draw.uniform(40, 400)
        own = [(0, "signup", {"plan": draw.choice(["basic", "pro"]), "age": draw.randint(18, 80)})]
        for day in range(1, min(240, int(end))):
            if draw.random() < (0.02 if end - day < 30 else 0.3):
                own.append((day + draw.random(), "login", {}))
            if day % 30 == 1:
                own.append((day, "payment", {"amount": draw.choice([9.5, 19.5])}))
            if draw.random() < 0.005:
                own.append((day, "offer_sent", {"discount": draw.randint(5, 50)}))
        if end < 240:
            own.append((end, cancel, {"reason": draw.choice("ab"), "amount": 1, "plan": "none"}))
        if end < 50:
            own.append((end + 20, "resubscribe", {}))
        rows += [{"user_id": f"u{who}", "at": at(d), "type": t, **more} for d, t, more in own]
    rows.sort(key=lambda row: row["at"])
    return [{"event_id": f"e{number}", **row} for number, row in enumerate(rows)]


def purchases(customers, gap, days):
    return [
        {"customer": who, "date": at(day)[:10], "value": (who * day) % 97 + 0.5}
        for who in range(customers)
        for day in range(who % gap, days, gap)
    ]


@pytest.mark.parametrize("name", ["log.csv", "log.jsonl"])
def test_a_log_with_cancellations(infer, name):
    config, text = infer({name: subscriptions()})
    assert (config.events.id, config.events.time, config.events.label) == ("user_id", "at", None)
    assert config.labels.when == {"yes": {"type": ["cancel"]}}
    assert (config.labels.default, config.labels.wait) == ("no", 30 * DAY)
    assert config.score.stop == {"type": ["cancel"]}
    assert config.score.resume == {"type": ["resubscribe"]}
    made = {(f.aggregate, f.field, *f.where["type"]) for f in config.features.values() if f.where}
    assert made >= {
        *(("count", None, "login"), ("since_last", None, "login")),
        *(("sum", "amount", "payment"), ("mean", "amount", "payment"), ("last", "plan", "signup")),
    }
    assert not any({"cancel", "offer_sent", "reason", "discount"} & set(each) for each in made)
    assert [name for name, f in config.features.items() if not f.where] == ["age"]
    assert config.features["age"].aggregate == "last"
    assert "# treated: {type: offer_sent}" in text
    assert replayed(text)["roc_auc"] > 0.7


@pytest.mark.parametrize(
    ("cancel", "options", "churn"),
    [
        ("SubscriptionCanceled", (), True),
        ("account closed", (), True),
        ("order_cancelled", (), False),
        ('left: "for good"', ("--churn", 'LEFT: "for good"'), True),
    ],
)
def test_which_type_is_churn(infer, cancel, options, churn):
    config, _ = infer({"log.csv": subscriptions(30, cancel)}, *options)
    if churn:
        assert config.labels.when == {"yes": {"type": [cancel.lower()]}}
    else:
        assert config.labels.default == "yes"
        assert "offer_sent" not in config.labels.when["no"]["type"]


@pytest.mark.parametrize(("name", "pattern"), [("a.csv", "%d/%m/%Y"), ("a.jsonl", "%Y%m%d")])
def test_a_log_s_dates_may_be_spelled_otherwise(infer, name, pattern):
    rows = purchases(20, gap=7, days=200)
    plain, text = infer({name: rows})
    expected = replayed(text)["learned"]
    rows = [row | {"date": datetime.fromisoformat(row["date"]).strftime(pattern)} for row in rows]
    config, text = infer({name: rows})
    assert (config.events.time_format, config.labels) == (pattern, plain.labels)
    assert replayed(text)["learned"] == expected > 0


def test_late_labels_on_rows_of_their_own(infer):
    files = scored_and_labels(["lost"])
    apart, _ = infer(files, "--labels", "labels.csv")
    rows = [row for rows in files.values() for row in rows]
    config, text = infer({"both.jsonl": rows}, "--label", "outcome")
    assert (config.features, config.labels) == (apart.features, apart.labels)
    assert replayed(text)["learned"] > 200


def test_without_types_churn_is_silence(infer):
    config, text = infer({"orders.csv": purchases(80, gap=70, days=700)})
    assert (config.labels.when, config.labels.default) == ({"no": {}}, "yes")
    assert (config.labels.wait, config.score.every) == (90 * DAY, 14 * DAY)
    assert {f.aggregate for f in config.features.values() if f.field == "value"} == {"sum", "mean"}
    replayed(text)
    assert "90d of silence" in CliRunner().invoke(init.command, ["orders.csv"]).stderr


def test_sampling_does_not_stretch_the_gaps(infer, monkeypatch):
    monkeypatch.setattr(sample, "MAX_ROWS", 300)
    monkeypatch.setattr(timelines, "MAX_EVENTS", 1_000)
    config, text = infer({"orders.csv": purchases(200, gap=10, days=700)})
    assert config.labels.wait == 14 * DAY
    assert "about 10d apart" in text


def test_a_log_with_labels_on_rows_of_their_own(infer):
    rows = [
        {"user_id": row["user_id"], "at": row["at"], "gone": 1} if row["type"] == "cancel" else row
        for row in subscriptions(60)
    ]
    config, text = infer({"log.csv": rows}, "--label", "gone")
    assert (config.events.label, config.labels.default, config.labels.when) == ("gone", "0", {})
    assert config.model.positive_class == "1"
    assert replayed(text)["roc_auc"] > 0.6


def test_a_second_file_adds_its_fields(infer):
    people = [{"User ID": f"u{n}", "at": at(-900), "seats": n * 7 % 31} for n in range(40)]
    config, text = infer({"people.csv": people, "log.csv": subscriptions(40)})
    assert (config.features["seats"].aggregate, config.name) == ("last", "log")
    replayed(text)


def scored_and_labels(classes):
    draw = random.Random(0)
    scored = [{"id": n, "at": at(n / 3), "x": draw.random()} for n in range(300)]
    labels = [
        {"id": n, "at": at(n / 3 + n % 20 + 0.5), "outcome": classes[n % len(classes)]}
        for n, row in enumerate(scored)
        if row["x"] > 0.6
    ]
    return {"scored.csv": scored, "labels.csv": labels}


@pytest.mark.parametrize(
    ("classes", "default"), [(["yes"], "no"), (["lost"], "other"), (["no", "yes"], None)]
)
def test_labels_in_a_second_file(infer, classes, default):
    config, text = infer(scored_and_labels(classes), "--labels", "labels.csv")
    assert (config.events.id, config.events.time, config.events.label) == ("id", "at", "outcome")
    assert (config.labels.wait, config.labels.default) == (20 * DAY, default)
    assert (config.feature_schema.kinds, config.score) == ({"x": "numeric"}, None)
    assert config.model.positive_class == classes[-1]
    assert default is None or replayed(text)["roc_auc"] > 0.8


def test_a_log_with_labels_in_a_second_file(infer):
    rows = subscriptions(60)
    left = [{"user_id": r["user_id"], "at": r["at"], "y": "yes"} for r in rows if "reason" in r]
    files = {"log.csv": [row for row in rows if "reason" not in row], "left.csv": left}
    config, text = infer(files, "--labels", "left.csv")
    assert (config.events.label, config.labels.default) == ("y", "no")
    assert config.score.every
    assert replayed(text)["roc_auc"] > 0.6


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda n, row: row | {"customer": n}, (), "(?s)hardly any customer comes back.*--label"),
        (lambda n, row: {"a": n, "b": n % 2}, (), "(?s)no column looks like.*--label"),
        (lambda n, row: row | {"date": "03/04/2024"}, (), "day and month are ambiguous"),
        (lambda n, row: row | {"date": "soon"}, (), "no column looks like a time"),
        (lambda n, row: row | {"date": n}, ("--time", "date"), "format is unknown"),
        (lambda n, row: row | {"churned": n % 2}, (), "churned in a.csv looks like the label"),
        (lambda n, row: row, ("--churn", "quit"), "name it with --type"),
        (lambda n, row: row | {"type": "buy"}, ("--churn", "quit"), "(?s)type quit.*are buy"),
    ],
)
def test_what_is_no_log_is_explained(infer, change, options, message):
    with pytest.raises(StreamNBError, match=message):
        infer({"a.csv": [change(*each) for each in enumerate(purchases(20, 7, 70))]}, *options)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda row: {"id": row["id"], "when": row["at"], "y": 1}, "has no column at"),
        (lambda row: {"id": row["id"], "at": row["at"]}, "only an id and a time"),
        (lambda row: row | {"why": "price"}, "with --label: outcome, why"),
        (lambda row: row | {"id": "stranger"}, "no label follows a row"),
    ],
)
def test_labels_that_do_not_fit_are_explained(infer, change, message):
    files = scored_and_labels(["lost"])
    files["labels.csv"] = list(map(change, files["labels.csv"]))
    with pytest.raises(StreamNBError, match=message):
        infer(files, "--labels", "labels.csv")
