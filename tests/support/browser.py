"""Headless Chromium, kept off the network."""

import os

from selenium import webdriver

from tests.support.programs import require

FLAGS = (
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-dev-shm-usage",
    "--window-size=1360,1100",
)


def chromium(profile):
    options = webdriver.ChromeOptions()
    options.binary_location = require("chromium")
    as_root = hasattr(os, "geteuid") and os.geteuid() == 0  # it will not start otherwise
    for flag in (*FLAGS, f"--user-data-dir={profile}", *["--no-sandbox"] * as_root):
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    return webdriver.Chrome(options, webdriver.ChromeService(require("chromedriver")))
