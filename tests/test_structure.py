"""The shape of the source: imports point one way, and a name stands for one thing."""

import ast
import re
from collections import defaultdict

from tests.support.cluster import ROOT

LAYERS = [
    ["columns"],
    ["model", "state"],
    ["config"],
    ["formats", "kafka"],
    ["features", "labels"],
    ["engine"],
    ["monitoring"],
    ["service", "web"],
    ["demo"],
    ["cli"],
]
RANKS = {name: rank for rank, names in enumerate(LAYERS) for name in names}
SOURCES = {path.relative_to(ROOT): path.read_text() for path in ROOT.glob("stream_nb/**/*.py")}


def holders(pattern):
    return {path.name for path, text in SOURCES.items() if re.search(pattern, text, re.M)}


def test_a_package_imports_only_from_those_below_it():
    wrong = [
        f"{path} imports {target}"
        for path, text in SOURCES.items()
        for package in path.parts[1:-1][:1]
        for target in re.findall(r"(?:from|import) stream_nb\.(\w+)", text)
        if target != package and RANKS.get(target, -1) >= RANKS[package]
    ]
    assert wrong == []


def test_the_kafka_package_knows_nothing_of_models_or_labels():
    text = "".join(text for path, text in SOURCES.items() if path.parts[1] == "kafka")
    assert set(re.findall(r"from stream_nb\.(\w+)", text)) <= {
        *("kafka", "config", "columns", "clock", "errors")
    }


def test_no_two_files_or_classes_share_a_name_unless_each_client_has_one():
    places = defaultdict(set)
    for path, text in SOURCES.items():
        classes = [node.name for node in ast.parse(text).body if isinstance(node, ast.ClassDef)]
        for name in [path.name, *(name.lstrip("_") for name in classes)]:
            places[name].add(path)
    shared = {name for name, paths in places.items() if len(paths) > 1}
    assert shared == {"__init__.py", "Admin", "Consumer", "GroupMember", "Producer"}


def test_numba_and_the_private_parts_of_kafka_python_stay_in_one_module_each():
    assert holders(r"^(import|from) numba|_nrt") == {"jit.py"}
    assert holders(r"^from kafka\b") == {"client.py", "internals.py"}
    assert "client.py" not in holders(r"(?<!self)\._[a-z]")
