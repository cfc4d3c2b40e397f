"""The page, in headless Chromium."""

from contextlib import closing

import numpy as np
import pytest
from selenium.webdriver.support.wait import WebDriverWait

from stream_nb.monitoring.status import ModelStatus, Status
from stream_nb.web.page import write_report
from stream_nb.web.server import Server
from tests.support.browser import chromium
from tests.support.monitored import Monitored, labelled

CHARTS = ("accuracy", "confusion", "calibration", "distributions")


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
        assert text(browser, "#drift .rank.bad .clip") == ["z"]
        assert text(browser, "#influence .clip") == ["x", "z"]
        assert f"{run.monitor.measurements().recent_accuracy:.1%}" in text(browser, ".tile strong")
        until(browser, "#accuracy .annotation-text", "z")
        for chart in (*CHARTS, "throughput"):
            assert text(browser, f"#{chart} .trace, #{chart} image"), chart
        assert browser.get_log("browser") == []

    until(browser, "#pill", "No answer")
    browser.get("about:blank")
    assert {entry["source"] for entry in browser.get_log("browser")} <= {"network"}


def test_names_like_html_stay_text_in_a_report_that_loads_nothing(browser, tmp_path):
    classes, value, feature = ("<b>no</b>", "</script><img src=x>"), "<a href=x>", "<i>f</i>"
    run, random = Monitored({"x": "numeric", feature: "categorical"}), np.random.default_rng(0)
    run.feed(labelled(random, 5_000, classes) | {feature: [value] * 3_000 + ["${x}"] * 2_000})
    open_report(browser, run, tmp_path)
    until(browser, "#distributions .xtick", value)
    assert set(text(browser, "#legend button")) == set(classes)
    assert classes[0] in text(browser, "#confusion .xtick")
    assert feature in text(browser, "#accuracy .annotation-text")
    assert f"Drift in {feature}" in text(browser, ".verdict strong")
    assert text(browser, "img, a, b, i") == []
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


def test_a_report_of_nothing_draws(browser, tmp_path):
    open_report(browser, Monitored({"x": "numeric", "plan": "categorical"}), tmp_path)
    assert "No labels yet" in text(browser, ".verdict strong")
