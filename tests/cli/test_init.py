import csv
import json
import random
from datetime import datetime, timedelta

import pytest
from click.testing import CliRunner

from stream_nb.cli import init, replay
from stream_nb.config.loading import load_config
from stream_nb.errors import ConfigError, StreamNBError
from stream_nb.formats.inference import sample


def invoke(command, *arguments):
    return CliRunner().invoke(command, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture
def infer(tmp_path):
    """Run init, check that replay then takes every row, and return the config and its text."""

    def infer(rows, *options, name="data.csv", label="y", rejected=0):
        path, config = tmp_path / name, tmp_path / "config.yaml"
        with path.open("w", newline="", encoding="utf-8") as file:
            if name.endswith(".csv"):
                csv.writer(file).writerows([rows[0], *(row.values() for row in rows)])
            else:
                file.writelines(json.dumps(row) + "\n" for row in rows)
        text = invoke(init.command, path, "--label", label, *options).stdout
        config.write_text(text, encoding="utf-8")
        result = json.loads(invoke(replay.command, "-c", config, path, "--json").stdout)
        assert (result["events"], result["rejected"]) == (len(rows), rejected)
        return load_config(config, {}), text

    return infer


def table(make, count=200):
    """Rows of a noisy number, a label, and whatever `make(row, label, random)` adds."""
    draw = random.Random(0)
    labels = [draw.choice(["no", "yes"]) for _ in range(count)]
    return [{**make(i, y, draw), "x": draw.gauss(0, 1), "y": y} for i, y in enumerate(labels)]


def test_kinds_id_time_and_classes(infer):
    config, text = infer(
        table(
            lambda i, y, draw: {
                "customerId": f"c-{draw.randrange(150)}",
                "born": f"19{draw.randint(50, 99)}-01-31",
                "seen": f"2026-03-{1 + i // 10:02}T10:00:00Z",
                "fee": draw.choice(["?", round(draw.uniform(0, 90), 2)]),
                "stars": draw.randint(1, 5),
                "zip": f"0{draw.randint(1000, 1030)}",
                "plan": draw.choice(["basic", "pro", "No internet service"]),
                "app": draw.choice(["Yes", "no", ""]),
                "note": " ".join(draw.choices(["slow", "bill", "late", "great", "app"], k=5)),
            }
        )
    )
    assert config.feature_schema.kinds == {
        "fee": "numeric",
        "stars": "categorical",
        "zip": "categorical",
        "plan": "categorical",
        "app": "binary",
        "note": "text",
        "x": "numeric",
    }
    assert (config.events.id, config.events.time) == ("customerId", "seen")
    assert (config.model.classes, config.model.positive_class) == (["no", "yes"], "yes")
    assert "born: is a time" in text
    assert "slow" not in text  # a config gets shared, so it quotes no one's words


@pytest.mark.parametrize(
    ("make", "why"),
    [
        (lambda i, y, draw: 1000 + i, "counts the rows"),
        (lambda i, y, draw: f"{draw.getrandbits(64):x}", "differs in nearly every row"),
        (lambda i, y, draw: "EUR", "is always EUR"),
        (lambda i, y, draw: "", "has no values"),
        (lambda i, y, draw: int(y == "yes"), "gives the label away"),
        (lambda i, y, draw: y + draw.choice("abc"), "gives the label away"),
        (lambda i, y, draw: draw.random() if y == "yes" else "", "gives the label away"),
        (lambda i, y, draw: draw.choice("abc") if y == "yes" and i % 3 else "", "gives the label"),
        (
            lambda i, y, draw: draw.choice("abc") if y == "yes" or i == 7 else "N/A",
            "gives the label",
        ),
        (lambda i, y, draw: i % 90 + 1 if y == "yes" and i % 15 else 0, "gives the label away"),
        (lambda i, y, draw: "" if y == "yes" and i % 9 else draw.random(), "gives the label away"),
        (lambda i, y, draw: abs((y == "yes") - draw.random() / 3), "looks like a model's score"),
        (lambda i, y, draw: f"{draw.uniform(0, 90):.2f} kg", "holds numbers, but also"),
        (lambda i, y, draw: f"{draw.choice('$€')}{i % 70}", "mixes $ and €"),
        (lambda i, y, draw: f"{i % 12 + 1}/01/2026", "holds dates, but day and month are ambig"),
        (lambda i, y, draw: draw.randrange(10**8, 10**9), "is a different long number"),
        (lambda i, y, draw: f"u{i % 30}@example.com", "holds e-mail addresses"),
        (lambda i, y, draw: f"(555) 010-{i % 30:04}", "holds phone numbers"),
        (lambda i, y, draw: f"2026-01-{i % 28 + 1:02}" if i else "", "is a time"),
    ],
)
def test_what_is_left_out_and_why(infer, make, why):
    config, text = infer(table(lambda *row: {"a": row[2].random(), "odd": make(*row)}))
    assert list(config.features) == ["a", "x"]
    assert f"odd: {why}" in text


def test_a_leak_among_three_classes(infer):
    draw = random.Random(0)
    rows = [
        {
            "reason": draw.choice("abc") if y != "active" and i % 7 else "",
            "refund": draw.randint(1, 99) if y == "left" else 0,
            "feathers": y == "paused",
            "y": y,
        }
        for i, y in enumerate(draw.choices(["active", "paused", "left"], k=300))
    ]
    assert list(infer(rows)[0].features) == ["feathers"]


def test_a_model_s_score_is_told_from_an_honest_one(infer):
    def make(i, y, draw):
        scores = {"churn_risk": 1, "predicted": 2, "score": 5, "credit_score": 1, "rain_prob": 0}
        scores |= {"FN": 0, "FP": 0}
        return {name: draw.gauss(50 + gap * (y == "yes"), 1) for name, gap in scores.items()}

    assert list(infer(table(make))[0].features) == ["credit_score", "rain_prob", "x"]


def test_who_a_person_is_is_no_feature(infer):
    config, text = infer(
        table(
            lambda i, y, draw: {
                "RowNumber": i + 1,
                "ACCTNUM": draw.randrange(10**6),
                "Surname": draw.choice(["Okafor", "Ito", "Silva"]),
                "mobile": draw.randrange(10**9),
                "phone": draw.choice(["yes", "no"]),
                "plan_name": draw.choice(["basic", "pro"]),
                "num_accounts": draw.randrange(100),
                "salary": draw.randrange(10**7, 10**8),
            }
        )
    )
    assert config.events.id == "ACCTNUM"
    assert list(config.features) == ["phone", "plan_name", "num_accounts", "salary", "x"]
    assert "Surname: holds names" in text and "Okafor" not in text


@pytest.mark.parametrize("name", ["data.csv", "data.jsonl"])
def test_numbers_and_flags_as_people_write_them(infer, name):
    config, _ = infer(
        table(
            lambda i, y, draw: {
                "share": f"{draw.choice([5, 10, 15])}%",
                "fee": f"${draw.uniform(0, 9_000):,.2f}" if i % 9 else "N/A",
                "owed": f"({draw.randrange(999)} {draw.randrange(999):03})".replace("(0 ", "(1 "),
                "app": draw.choice(["Y", "N", "\\N"]),
                "loan": draw.choice(["yes", "no", "unknown"]),
                "grade": draw.choice("NFT"),
                "app_build": f"4.{draw.randint(1, 3)}.{draw.randint(10, 12)}",
            }
        ),
        name=name,
    )
    kinds = ["numeric"] * 3 + ["binary"] + ["categorical"] * 3 + ["numeric"]
    assert list(config.feature_schema.kinds.values()) == kinds


@pytest.mark.parametrize(
    ("labels", "classes"),
    [(["Y", "N", "None", "NA"], ["N", "Y"]), (["Mild", "None", "NA"], ["Mild", "None"])],
)
def test_none_is_a_class_only_beside_other_words(infer, labels, classes):
    config, text = infer([{"x": i * 0.37 % 1, "y": labels[i % len(labels)]} for i in range(60)])
    assert config.model.classes == classes
    assert "Rows labelled NA count as unlabelled" in text


@pytest.mark.parametrize(
    ("pattern", "time_format"),
    [
        ("%d/%m/%Y", "%d/%m/%Y"),
        ("%m/%d/%y %I:%M %p", "%m/%d/%y"),
        ("%d.%m.%y %H:%M:%S", "%d.%m.%y"),
        ("%y/%m/%d", "%y/%m/%d"),
        ("%d-%b-%y", "%d-%b-%y"),
        ("%Y%m%d", "%Y%m%d"),
        ("%Y%m%d%H", "%Y%m%d%H"),
        ("%Y%m%d%H%M%S", "%Y%m%d%H%M%S"),
        ("%Y/%m/%d %H:%M UTC", None),
        ("%b %d, %Y", None),
    ],
)
def test_the_time_and_its_format_are_found(infer, pattern, time_format):
    start, step = datetime(2026, 1, 1), timedelta(hours=13)
    rows = table(lambda i, *_: {"seen": (start + i * step).strftime(pattern)})
    config, _ = infer(rows)
    assert (config.events.time, config.events.time_format) == ("seen", time_format)


def test_the_user_settles_day_and_month(infer):
    rows = table(lambda i, *_: {"seen": f"{i % 12 + 1}/03/2026"})
    with pytest.raises(ConfigError, match=r"day and month are ambiguous.*--time-format"):
        infer(rows, "--time", "seen")
    with pytest.raises(ConfigError, match="does not fit seen"):
        infer(rows, "--time", "seen", "--time-format", "days")
    config, _ = infer(rows, "--time", "seen", "--time-format", "%m/%d/%Y")
    assert config.events.time_format == "%m/%d/%Y"


def test_lists_are_features(infer):
    def make(i, y, draw):
        words = ["slow", "bill", "late", "great", "app"]
        return {
            "addons": draw.sample(["tv", "fibre", "cloud"], draw.randrange(3)),
            "notes": [" ".join(draw.choices(words, k=5)) for _ in range(2)],
            "orders": [f"o{i}a", f"o{i}b"],
            "lines": [{"price": i}],
        }

    config, _ = infer(table(make), name="data.jsonl")
    assert config.feature_schema.kinds == {"addons": "categorical", "notes": "text", "x": "numeric"}


@pytest.mark.parametrize(
    ("name", "first", "time_format"),
    [("date", 20_454, "days"), ("seen_at", 46_023.5, "excel"), ("ts", 17 * 10**17, None)],
)
def test_a_number_is_a_time_by_its_name_and_size(infer, name, first, time_format):
    rows = table(lambda i, *_: {name: first + i // 2, "call_time": 20_454 + i // 2})
    config, _ = infer(rows, name="data.jsonl")
    assert (config.events.time, config.events.time_format) == (name, time_format)
    assert list(config.features) == ["call_time", "x"]


def test_labels_that_mean_the_same_are_one_class(infer):
    rows = [{"x": i * 0.37 % 1, "y": [True, False, 1, 0][i % 4]} for i in range(40)]
    config, _ = infer(rows, name="data.jsonl")
    assert (config.model.classes, config.model.positive_class) == (["false", "true"], "true")


def test_a_strong_feature_is_no_leak(infer):
    config, _ = infer(
        table(
            lambda i, y, draw: {
                "petal": round(draw.uniform(0, 1) + 3 * (y == "yes"), 1),
                "odour": y if i % 20 else "no" if y == "yes" else "yes",
            }
        )
    )
    assert list(config.features) == ["petal", "odour", "x"]


def test_a_sorted_file_is_sampled_to_its_end(infer, monkeypatch):
    monkeypatch.setattr(sample, "MAX_ROWS", 500)
    draw = random.Random(0)
    labels = ["a"] * 20_000 + ["b"] * 10_000 + ["rare"]
    config, text = infer([{"n": i, "x": draw.random(), "y": y} for i, y in enumerate(labels)])
    assert config.model.classes == ["a", "b", "rare"]
    assert (list(config.features), config.events.id) == (["x"], "n")
    assert "--shuffle" in text


def test_a_value_that_equals_the_label_s_name_is_not_the_header(infer):
    rows = [{"": i, "x": row["x"], "y": row["y"][0]} for i, row in enumerate(table(lambda *_: {}))]
    config, text = infer(rows)
    assert (list(config.features), config.model.classes) == (["x"], ["n", "y"])
    assert "column 1: has no name" in text


def test_nested_json_lines(infer):
    rows = [
        {"key": i, "after": {"user": {"x": row["x"], "app": i % 3 == 0}, "y": row["y"]}, "tags": []}
        for i, row in enumerate(table(lambda *_: {}))
    ]
    rows.append({"key": 200, "after": None})
    config, text = infer(rows, "--id", "key", name="data.jsonl", label="after.y", rejected=1)
    assert config.feature_schema.kinds == {"after.user.x": "numeric", "after.user.app": "binary"}
    assert config.events.id == "key"
    assert "#   tags: " in text


def test_names_that_yaml_would_misread(infer):
    names = ["no", "null", "007", "a: b", "# n", "<<", "*x", "it's", "größe", "[k]", "a.b", "~"]
    classes = ["null", "a, b", 'say "x"\nkafka: 1', "~"]
    draw = random.Random(0)
    rows = [{**{name: draw.random() for name in names}, "y": classes[i % 4]} for i in range(40)]
    config, text = infer(rows, name="2027 Export (1).csv")
    assert list(config.features) == names
    assert config.model.classes == sorted(classes[1:])
    assert "Rows labelled null count as unlabelled" in text
    assert config.name == "2027-export-1"


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"label": "churn"}, ConfigError, "no header that names churn"),
        ({"label": "churn", "name": "data.jsonl"}, ConfigError, "Its fields are x, y"),
        ({"label": "x"}, ConfigError, "x has 200 different values"),
    ],
)
def test_a_wrong_label_is_explained(infer, options, error, message):
    with pytest.raises(error, match=message):
        infer(table(lambda *_: {}), **options)


def test_a_file_with_no_usable_column_is_explained(infer):
    with pytest.raises(StreamNBError, match="no column can be a feature\n  copy: gives the label"):
        infer([{"copy": y, "y": y} for y in "ab" * 20])
