"""Outside programs that some tests need."""

import os
import shutil

import pytest


def require(name):
    """The program's path. Without it the test is skipped, except in CI, where it fails."""
    path = shutil.which(name)
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
    return path
