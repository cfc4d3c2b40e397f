"""Reading a config from a YAML file and the environment."""

import difflib
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel, ValidationError
from pydantic.alias_generators import to_snake
from pydantic_core import ErrorDetails

from stream_nb.config import Cluster, Config
from stream_nb.config.events_config import TopicEvents
from stream_nb.config.features_config import Feature
from stream_nb.config.section import Section
from stream_nb.errors import ConfigError

ENV_PREFIX = "STREAM_NB_"
MAX_BYTES = 1 << 20

_SECTIONS: dict[str, type[Section]] = {
    to_snake(section.__name__.removesuffix("Config")): section
    for section in [*Section.__subclasses__(), *TopicEvents.__subclasses__()]
}


class _Loader(yaml.SafeLoader):
    """Keeps every scalar but null as text, so that `yes`, `no` and `007` stay as typed."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.MarkedYAMLError(
                        problem=f"the key {key.value!r} is given twice", problem_mark=key.start_mark
                    )
                seen.add(key.value)
        return super().construct_mapping(node, deep)


for _tag in ("bool", "int", "float", "timestamp", "value"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", lambda _, node: node.value)


def load_config(path: Path, environ: Mapping[str, str] = os.environ) -> Config:
    """Read the file, lay `STREAM_NB_*` variables over it, and check the result."""
    return check_config(_overridden(_read(path), environ), f"the config {path}")


def load_cluster(path: Path | None, environ: Mapping[str, str] = os.environ) -> Cluster:
    """Likewise, for a file that may be absent or lack the other sections."""
    data = _overridden(_read(path) if path else {}, environ)
    own = {key: value for key, value in data.items() if key in Cluster.model_fields}
    return _checked(Cluster, own, f"the config {path}" if path else "the environment")


def check_config(data: Mapping[str, Any], source: str) -> Config:
    return _checked(Config, data, source)


def _read(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            text = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise ConfigError(f"cannot read the config {path}: {error.strerror}") from None
    if len(text) > MAX_BYTES:
        raise ConfigError(f"{path} is over 1 MB, too large for a config")
    data = _parse(text, str(path)) or {}
    if not isinstance(data, dict):
        raise ConfigError(f"{path} is no config: expected keys such as events and features")
    return {key: value for key, value in data.items() if value is not None or key not in _SECTIONS}


def _overridden(data: dict[str, Any], environ: Mapping[str, str]) -> dict[str, Any]:
    for variable in sorted(environ):
        if variable.startswith(ENV_PREFIX):
            _override(data, variable, environ[variable])
    return data


def _checked[C: Cluster](kind: type[C], data: Mapping[str, Any], source: str) -> C:
    try:
        return kind.model_validate(data)
    except ValidationError as error:
        problems = "\n".join(f"  {_describe(problem)}" for problem in error.errors())
        raise ConfigError(f"{source} is wrong:\n{problems}") from None


def _parse(text: bytes | str, source: str) -> Any:
    # PyYAML's own messages quote the line, which may hold a password.
    try:
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        quotes_a_value = any(word in str(error.problem) for word in ("alias", "tag"))
        problem = "put this value in quotes" if quotes_a_value else error.problem
        raise ConfigError(f"{source}{line} is not valid YAML: {problem}") from None
    except yaml.YAMLError, RecursionError:
        raise ConfigError(f"{source} is not YAML text in UTF-8") from None


def _override(data: dict[str, Any], variable: str, text: str) -> None:
    path = variable.removeprefix(ENV_PREFIX).split("__")
    if len(path) == 1 and path[0].lower() not in Config.model_fields:
        return  # Kubernetes sets STREAM_NB_PORT and the like for a Service named stream-nb
    value: Any = text or None
    if len(path) > 2 and path[0].lower() != "features" and path[1].lower() == "properties":
        path[2:] = [".".join(path[2:]).replace("_", ".")]
    elif text.startswith(("[", "{")) and "]:" not in text:  # a list or mapping, not [::1]:9092
        value = _parse(text, variable)
    for depth, part in enumerate(path, 1):
        known = {str(key).lower(): key for key in data}
        key = known.get(part.lower(), part.lower() if part.isupper() else part)
        if depth == len(path):
            data[key] = value
        else:
            if not isinstance(data.get(key), dict):
                data[key] = {}
            data = data[key]


def _describe(problem: ErrorDetails) -> str:
    key = ".".join(str(part) for part in problem["loc"] if part != "[key]")
    message = problem["msg"].removeprefix("Value error, ")
    if problem["type"] == "extra_forbidden":
        *parents, typed = map(str, problem["loc"])
        owners: dict[str, type[BaseModel]] = {**_SECTIONS, "features": Feature}
        known = (owners[parents[0]] if parents else Config).model_fields
        close = difflib.get_close_matches(typed.lower(), known, 1)
        message = "unknown key" + "".join(f"; did you mean {near}?" for near in close)
    elif problem["type"] == "missing":
        message = "this key is required"
    elif problem["type"] == "model_type":
        message = "expected indented keys below it"
    return message if message.startswith(key) else f"{key}: {message}"
