import subprocess
import sys
from pathlib import Path

import pytest

from stream_nb.config.loading import load_config
from stream_nb.errors import ConfigError

LEAST = "events: {label: Churn}\nfeatures: {Tenure: numeric}\n"
EXAMPLES = sorted(Path(__file__).parents[1].glob("config/*.yaml"))


@pytest.fixture
def load(tmp_path):
    def read(text, **environment):
        (tmp_path / "c.yaml").write_text(text)
        return load_config(tmp_path / "c.yaml", environment)

    return read


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.name)
def test_the_examples_load(path):
    assert load_config(path, {}).features


def test_class_names_need_no_quotes(load):
    config = load(LEAST + "model: {classes: [no, yes], positive_class: yes, learn: no}")
    assert (config.model.classes, config.model.learn) == (["no", "yes"], False)
    assert load(LEAST + "model: {classes: [0, 1.0, 007]}").model.classes == ["0", "1", "007"]


def wide(n, kind="numeric"):
    return "events: {label: y}\nfeatures:\n" + "".join(f"  x{j}: {kind}\n" for j in range(n))


def test_a_model_that_cannot_fit_its_memory_is_refused(load):
    with pytest.raises(ConfigError, match=r"2,000 features with 1,000 classes.*model.max_classes"):
        load(wide(2_000) + "model: {max_classes: 1000}")
    assert load(wide(2_000) + "model: {max_classes: 1000, max_megabytes: 6000}")
    assert load(wide(10) + "model: {max_classes: 1000}").model_settings.max_megabytes == 110


@pytest.mark.parametrize("kind", ["numeric", "categorical"])
def test_the_defaults_are_never_refused_but_very_wide_models_take_fewer_classes(load, kind):
    assert load(wide(200, kind)).model_settings.max_classes == 100
    assert 2 < load(wide(2_000, kind)).model_settings.max_classes < 100


def test_the_join_has_defaults_in_proportion_to_its_wait(load):
    labels = load(LEAST + "labels: {wait: 30d}").labels
    assert (labels.wait_ms, labels.grace_ms, labels.min_gap_ms) == (2_592e6, 259.2e6, 86.4e6)


def test_any_key_can_come_from_the_environment(load):
    config = load(
        LEAST + "kafka:\n",
        STREAM_NB_NAME="churn",
        STREAM_NB_KAFKA__BOOTSTRAP_SERVERS="[::1]:9092,b:9092",
        STREAM_NB_KAFKA__INPUT_TOPICS="a, b",
        STREAM_NB_KAFKA__PROPERTIES__SASL_PASSWORD="[not yaml",
        STREAM_NB_MODEL__CLASSES='["no", yes]',
        STREAM_NB_FEATURES__TENURE="categorical",
        STREAM_NB_LABELS__WAIT="90m",
        STREAM_NB_PORT="tcp://a-kubernetes-service-link",
    )
    assert (config.name, config.input_topics) == ("churn", ["a", "b"])
    assert config.kafka.bootstrap_servers == "[::1]:9092,b:9092"
    assert config.kafka.properties["sasl.password"].get_secret_value() == "[not yaml"
    assert (config.model.classes, config.feature_schema.kinds) == (
        ["no", "yes"],
        {"Tenure": "categorical"},
    )
    assert config.labels.wait_ms == 5_400_000


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "features: this key is required"),
        ("- a", "is no config"),
        (LEAST + "modle: {}", "modle: unknown key; did you mean model?"),
        (LEAST + "model: {treshold: 1}", "model.treshold: unknown key; did you mean threshold?"),
        (LEAST + "model: {threshold: 0.2}", "model.threshold needs model.positive_class"),
        (LEAST + "model: {alpha: 2}", "model.alpha applies only with"),
        (LEAST + "model: {classes: [a, A]}", "model.classes names a class twice"),
        (LEAST + "model: {classes: [yes, 1]}", "model.classes names a class twice"),
        (
            "events: {label: y}\nfeatures: {x: text}\nmodel: {max_words: 5000000}",
            "and model.max_megabytes is 200; lower model.max_words",
        ),
        (LEAST + "model: {classes: [a, b]}\nlabels: {wait: 1d, default: c}", "labels.default"),
        (LEAST + "labels: {wait: 30}", "labels.wait: write a number and a unit"),
        (LEAST + "labels: {wait: 0s}", "labels.wait"),
        (LEAST + "kafka: {start: soon}", "kafka.start"),
        (LEAST + "kafka: {input_topics: [a], output_topic: a}", "kafka.output_topic"),
        (LEAST + "name: a b", "name: use up to"),
        (LEAST + "http: 80", "http: expected indented keys"),
        (LEAST + "features: {}", "line 3 is not valid YAML: the key 'features' is given twice"),
        ("events: {label: y}\nfeatures: {x: number}", "features.x: write numeric"),
        ("events: {label: y}\nfeatures: {y: text}", "features.y is the label"),
        ("events: {label: 'a\"b'}\nfeatures: {x: text}", "events.label: a field's name cannot"),
        ("a: " + "[" * 5_000, "not YAML text"),
    ],
    ids=lambda value: value[-30:],
)
def test_a_wrong_config_names_the_key(load, text, message):
    with pytest.raises(ConfigError) as error:
        load(text)
    assert message in str(error.value)


@pytest.mark.parametrize("value", ["*hunter2", "!hunter2 a", "[hunter2]", '"hunter2', "a: hunter2"])
def test_a_message_never_quotes_a_secret(load, value):
    with pytest.raises(ConfigError) as error:
        load(f"{LEAST}kafka:\n  properties:\n    sasl.password: {value}\n")
    assert "hunter2" not in str(error.value)


def test_a_wrong_config_ends_a_command_with_status_2_and_no_traceback(tmp_path):
    (tmp_path / "c.yaml").write_text(LEAST + "kafka: {clint: x}")
    command = [sys.executable, "-m", "stream_nb", "run", "-c", tmp_path / "c.yaml"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (2, "")
    assert "kafka.clint" in done.stderr and "Traceback" not in done.stderr


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("features: {a: {aggregate: total}}", r"features\.a\.aggregate: .*'count'"),
        ("features: {a: {aggregate: sum}}", r"features\.a: sum needs a field"),
        ("features: {a: {aggregate: count, field: b}}", r"features\.a: count takes no field"),
        ("features: {a: {aggregate: last, field: b}}", r"features\.a: last needs the field's kind"),
        ("features: {a: {aggregate: since_last, half_life: 1d}}", r"features\.a: .*no half_life"),
        ("features: {a: {aggregate: count, halflife: 1d}}", r"a\.halflife: .*mean half_life"),
        ("features: {a: {aggregate: count, half_life: 7}}", r"features\.a\.half_life: .*unit"),
        ("features: {a: {aggregate: count, where: login}}", r"features\.a\.where: write fields"),
        ("features: {a: {aggregate: count, where: {n: {gt: 1}}}}", r"a\.where\.n: write a value"),
        ("features: {a: {aggregate: count, where: {n: []}}}", r"a\.where\.n: write a value"),
        ("features: {n: numeric, a: {aggregate: count, where: {n: x}}}", r"a\.where\.n: .*numeric"),
        ("features: {n: text, a: {aggregate: sum, field: n}}", r"features\.a reads n as numeric"),
        ("features: {a: {aggregate: sum, field: y}}", r"features\.a reads the label"),
        ("features: {a: numeric}\nscore: {resume: {t: x}}", r"score\.resume needs score\.stop"),
        ("features: {a: numeric}\nscore: {every: 2d, forget_after: 1d}", r"score\.forget_after"),
        ("features: {a: numeric}\nlabels: {wait: 1d, when: {a: {}, b: {t: x}}}", "must come last"),
        (
            "features: {a: numeric}\nlabels: {wait: 1d, default: stay, treated: {t: x}}",
            "positive_c",
        ),
        ("features: {a: numeric}\noutput: {since: soon}", r"output\.since: write a time"),
    ],
)
def test_a_wrong_aggregate_or_filter_names_its_key(load, text, message):
    with pytest.raises(ConfigError, match=message):
        load("events: {label: y}\n" + text)
