import json

from click.testing import CliRunner

from stream_nb.cli.main import cli
from stream_nb.config import Config
from stream_nb.engine.engine import Engine
from stream_nb.model import snapshot
from tests.support.events import SETTINGS, process


def test_show_prints_what_was_learned_and_keeps_users_text_as_text(tmp_path):
    rows = [(1, "[bold]a"), (3, "[bold]a"), (10, "\x1b[2Jb")]
    values = [json.dumps({"id": 1, "x": x, "plan": y, "y": y}).encode() for x, y in rows]
    config = Config.model_validate(SETTINGS | {"model": {"mode": "textbook"}})
    engine = Engine(config)
    process(config, engine, values)
    (tmp_path / "m.snap").write_bytes(snapshot.dumps(engine.model))
    shown = CliRunner().invoke(cli, ["model", "show", str(tmp_path / "m.snap")]).stdout
    assert "textbook model, 3 examples" in shown and "2 ± 1" in shown
    assert "[bold]a" in shown and r"\x1b[2Jb" in shown and "\x1b" not in shown
