"""Imports point one way."""

import re

from tests.support.cluster import ROOT

LAYERS = [["model"], ["events"], ["engine"], ["kafka", "web", "files"], ["demo"], ["cli"]]
RANKS = {name: rank for rank, names in enumerate(LAYERS) for name in names}


def test_a_package_imports_only_from_those_below_it():
    wrong = [
        f"{path} imports {target}"
        for package, rank in RANKS.items()
        for path in (ROOT / "stream_nb" / package).rglob("*.py")
        for target in re.findall(r"(?:from|import) stream_nb\.(\w+)", path.read_text())
        if target != package and RANKS.get(target, -1) >= rank
    ]
    assert wrong == []
