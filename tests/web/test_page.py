"""The page, in headless Chromium."""

from contextlib import closing

import numpy as np
import pytest
from selenium.webdriver import Keys
from selenium.webdriver.support.wait import WebDriverWait

from stream_nb.monitoring.status import ModelStatus, Status
from stream_nb.web.page import write_report
from stream_nb.web.server import Server
from tests.support.browser import chromium
from tests.support.monitored import Monitored, labelled

CHARTS = ("accuracy", "cutoff-chart", "calibration", "distributions")


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with chromium(tmp_path_factory.mktemp("profile")) as driver:
        yield driver


@pytest.fixture(autouse=True)
def no_errors(browser):
    yield
    assert browser.get_log("browser") == []


def text(browser, selector):
    script = "return [...document.querySelectorAll(arguments[0])].map((e) => e.textContent)"
    return browser.execute_script(script, selector)


def until(browser, selector, wanted):
    WebDriverWait(browser, 30, 0.1).until(lambda _: wanted in " ".join(text(browser, selector)))


def open_report(browser, run, folder):
    write_report(folder / "report.html", run.config, run.monitor, run.engine.model.describe())
    browser.get((folder / "report.html").as_uri())
    until(browser, "#pill", "Replay")


def test_the_live_page_draws_and_updates(browser):
    run, random = Monitored({"x": "numeric", "z": "numeric"}), np.random.default_rng(0)
    status = Status("running")
    with closing(Server(run.config, run.monitor, lambda: status)) as server:
        browser.get(server.url)
        until(browser, "#verdicts", "No labels yet")

        run.feed(labelled(random, 4_000) | {"z": random.normal(size=4_000)})
        status = Status("running", ModelStatus(features=tuple(run.engine.model.describe())))
        until(browser, "#totals", "4,000 events")
        until(browser, "#verdicts", "No feature has drifted")
        until(browser, "#accuracy", "always the commonest class")

        run.feed(labelled(random, 2_000) | {"z": random.normal(1, size=2_000)})
        until(browser, "#verdicts", "Drift in z")
        assert browser.title.startswith("⚠ Drift in z")
        assert text(browser, "#drift .rank.bad .name") == ["z"]
        assert text(browser, "#influence .name") == ["x", "z"]
        assert f"{run.monitor.measurements().recent_accuracy:.1%}" in text(browser, ".tile strong")
        until(browser, "#accuracy .annotation-text", "z")
        for chart in (*CHARTS, "throughput"):
            assert text(browser, f"#{chart} .trace"), chart
        assert browser.get_log("browser") == []

    until(browser, "#pill", "No answer")
    assert browser.find_element("id", "lost").is_displayed() and not text(browser, ".verdict.good")
    assert browser.title.startswith("⚠ No answer")
    browser.get("about:blank")
    assert {entry["source"] for entry in browser.get_log("browser")} <= {"network"}


def test_names_like_html_stay_text_in_a_report_that_loads_nothing(browser, tmp_path):
    classes, value, feature = ("<b>no</b>", "</script><img src=x>"), "<a href=x>", "<i>f</i>"
    run, random = Monitored({"x": "numeric", feature: "categorical"}), np.random.default_rng(0)
    run.feed(labelled(random, 5_000, classes) | {feature: [value] * 3_000 + ["${x}"] * 2_000})
    open_report(browser, run, tmp_path)
    until(browser, "#distributions .xtick", value)
    assert set(text(browser, "#legend button")) == set(classes)
    assert classes[0] in text(browser, "#confusion td")
    assert feature in text(browser, "#accuracy .annotation-text")
    assert f"Drift in {feature}" in text(browser, ".verdict strong")
    assert text(browser, "img, a, :not(.note) > b, i") == []
    assert all(text(browser, f"#{chart} svg") for chart in CHARTS)
    assert browser.execute_script("return performance.getEntriesByType('resource')") == []


def test_any_of_many_features_and_classes_can_be_found(browser, tmp_path):
    random = np.random.default_rng(0)
    columns = {f"f{n}": random.normal(size=600) for n in range(40)}
    run = Monitored(dict.fromkeys(columns, "numeric") | {"note": "text"})
    run.feed(columns | {"note": ["hello there"] * 600, "y": random.choice(30, 600)})
    open_report(browser, run, tmp_path)
    shown = "#distributions > :not([hidden])"
    assert len(text(browser, shown)) == 12
    browser.find_element("id", "filter").send_keys("f39")
    assert text(browser, f"{shown} h3") == ["f39 numeric"]
    assert len(text(browser, f"{shown} .trace")) == 8
    browser.find_elements("css selector", "#legend button")[29].click()
    assert len(text(browser, f"{shown} .trace")) == 9
    browser.find_element("id", "filter").send_keys("z")
    assert browser.find_element("id", "no-match").text == "No feature has “f39z” in its name."


def test_a_threshold_shows_what_it_would_have_flagged(browser, tmp_path):
    run, events = Monitored({"x": "numeric"}), labelled(np.random.default_rng(0), 3_000)
    met = [outcome.evaluations for outcome in run.feed(events, batch=100) if outcome.evaluations]
    scores = np.concatenate([each.probabilities[:, each.classes.index("yes")] for each in met])
    is_true = np.concatenate([np.array(each.classes)[each.actual] == "yes" for each in met])
    open_report(browser, run, tmp_path)
    field = browser.find_element("id", "threshold")
    field.clear()
    field.send_keys("0.83")
    flagged, caught = (scores >= 0.83).sum(), (is_true & (scores >= 0.83)).sum()
    wanted = [f"{flagged:,}", f"{caught:,}", f"{caught / flagged:.1%}"]
    assert text(browser, "#cutoff-tiles strong")[:3] == wanted
    browser.find_element("id", "slider").send_keys(Keys.ARROW_LEFT)
    assert text(browser, "#cutoff-tiles strong")[0] == f"{(scores >= 0.82).sum():,}"


def test_a_removed_feature_leaves_the_page(browser, tmp_path):
    run = Monitored({"x": "numeric", "z": "numeric"})
    run.feed(labelled(np.random.default_rng(0), 500) | {"z": range(500)})
    open_report(browser, run, tmp_path)
    assert text(browser, "#distributions h3") == ["x numeric", "z numeric"]
    browser.execute_script("show({ ...page.state, features: page.state.features.slice(1) })")
    assert text(browser, "#distributions h3") == ["z numeric"]


def test_long_names_fit_a_phone(browser, tmp_path):
    random, feature = np.random.default_rng(0), "days_since_the_last_visit_" * 5
    run = Monitored({"x": "numeric", feature: "numeric"})
    classes = ["cancelled_within_the_first_" * 3 + end for end in ("week", "month", "year")]
    run.feed(labelled(random, 5_000, classes) | {feature: np.repeat([0, 1], [3_000, 2_000])})
    phone = {"width": 390, "height": 800, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", phone)
    try:
        open_report(browser, run, tmp_path)
        assert f"Drift in {feature}" in text(browser, ".verdict strong")
        assert browser.execute_script("return document.documentElement.scrollWidth") <= 390
    finally:
        browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})


@pytest.mark.parametrize(
    ("state", "answer"),
    [
        ({"state": "connecting"}, "Cut off from Kafka"),
        ({"state": "running", "registry_away": True}, "Waiting for Schema Registry"),
        ({"state": "running", "lag": 5_000}, "Stalled"),
    ],
)
def test_a_service_that_scores_nothing_says_why(browser, state, answer):
    run = Monitored({"x": "numeric"})
    with closing(Server(run.config, run.monitor, lambda: Status(**state))) as server:
        browser.get(server.url)
        until(browser, ".verdict.bad strong", answer)
        browser.get("about:blank")


def test_a_text_shows_the_words_that_tell_classes_apart(browser, tmp_path):
    run, leaves = Monitored({"note": "text"}), np.arange(1_000) % 2 == 0
    common = " ".join(f"word{n}" for n in range(20))
    run.feed({"note": np.where(leaves, f"{common} refund", f"{common} thanks"), "y": leaves})
    open_report(browser, run, tmp_path)
    assert {"refund", "thanks"} <= set(text(browser, "#distributions .xtick"))


def test_a_report_of_nothing_draws(browser, tmp_path):
    open_report(browser, Monitored({"x": "numeric", "plan": "categorical"}), tmp_path)
    assert "No labels yet" in text(browser, ".verdict strong")
