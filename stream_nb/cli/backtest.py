"""The work of `replay`."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from pathlib import Path

from stream_nb.cli.console import announce_compile, notice
from stream_nb.cli.progress import showing_progress
from stream_nb.cli.summary import print_summary
from stream_nb.config import Config
from stream_nb.config.loading import load_config
from stream_nb.engine.engine import Engine
from stream_nb.engine.fit import check_model
from stream_nb.engine.outcome import Outcome
from stream_nb.errors import ConfigError, FormatError
from stream_nb.formats.deserializer import Deserializer
from stream_nb.formats.files.ordering import by_time, shuffled
from stream_nb.formats.files.output import refuse_overwrites, replacing
from stream_nb.formats.files.reader import FileRows, in_file_order, read_events, read_labels
from stream_nb.formats.files.rejects import Rejects
from stream_nb.formats.json_events.json_deserializer import JsonDeserializer
from stream_nb.formats.predictions import PredictionWriter
from stream_nb.model import snapshot
from stream_nb.model.model import Model
from stream_nb.monitoring.monitor import Monitor
from stream_nb.web.page import write_report


@dataclass
class Backtest:
    """Its fields are the command's options."""

    config_path: Path
    files: tuple[Path, ...]
    columns: str | None
    as_json: bool
    predictions: Path | None
    delay: int
    shuffle: bool
    labels: Path | None
    load: Path | None
    save: Path | None
    rows_from: int | None
    report: Path | None

    def run(self) -> None:
        config = load_config(self.config_path)
        self._check(config)
        with ExitStack() as stack:
            paths = filter(None, (self.predictions, self.save, self.report))
            outputs = {path: stack.enter_context(replacing(path)) for path in paths}
            announce_compile()
            engine = Engine(
                config, self._model(config), self.delay, topics=list(map(str, self._paths))
            )
            stack.enter_context(closing(engine))
            writer = PredictionWriter(config)
            monitor = Monitor(config.feature_schema, config.model_settings)
            started = time.perf_counter()
            for outcome in self._outcomes(config, engine):
                monitor.record(outcome)
                if self.predictions:
                    _, lines = writer.records((), outcome.scored, outcome.scores)
                    outputs[self.predictions].write(b"\n".join([*lines, b""]))
            seconds = time.perf_counter() - started
            check_model(config, engine.model)
            if self.save:
                outputs[self.save].write(snapshot.dumps(engine.model, self.rows_from))
            if self.report:
                write_report(outputs[self.report].name, config, monitor, engine.model.describe())
            if waiting := engine.join and engine.join.waiting:
                notice(f"{waiting:,} predictions were still waiting for a label at the end.")
            if unmatched := [k for k, n in monitor.measurements().counts.matches.items() if not n]:
                notice(f"No event matched {', '.join(unmatched)}.")
        print_summary(config, monitor, self.as_json, seconds)

    @property
    def _paths(self) -> list[Path]:
        return [*self.files, *filter(None, [self.labels])]

    def _needs_time(self, config: Config) -> str | None:
        """What makes the rows go by event time, if anything does."""
        if config.labels:
            return "labels.wait"
        if config.running_features:
            return "a running feature"
        return "a second file" if len(self.files) > 1 else None

    def _check(self, config: Config) -> None:
        timed, events = self._needs_time(config), config.events
        if self.labels and not (config.labels and events.label):
            raise ConfigError("--labels needs labels.wait and events.label in the config")
        if timed and events.time is None:
            raise ConfigError(f"{timed} needs events.time in a replay: a file has no timestamps")
        if self.labels and events.id is None:
            raise ConfigError("--labels needs events.id in the config, to match labels to events")
        if config.running_features and events.id is None:
            raise ConfigError("a running feature needs events.id in a replay: a file has no keys")
        if timed and self.shuffle:
            raise ConfigError(f"--shuffle cannot be used with {timed}, which goes by event time")
        if len({file.resolve() for file in self.files}) < len(self.files):
            raise ConfigError("a file is named twice, so its events would count twice")
        inputs = [self.config_path, *self._paths]
        refuse_overwrites([self.predictions, self.report], [*inputs, self.load, self.save])
        refuse_overwrites([self.save], inputs)  # it may be --load, to update a model

    def _model(self, config: Config) -> Model | None:
        if self.load is None:
            return None
        try:
            model = snapshot.loads(
                self.load.read_bytes(), config.feature_schema, config.model_settings
            )
        except FormatError as error:
            raise FormatError(f"{self.load}: {error}") from None
        check_model(config, model)
        return model

    def _outcomes(self, config: Config, engine: Engine) -> Iterator[Outcome]:
        deserializer = JsonDeserializer(config.event_fields)
        rejects = Rejects(self._paths, notice)
        for rows in showing_progress(self._rows(config, deserializer), "Replaying"):
            rejects.count(rows)
            batch = deserializer.deserialize(rows.records())
            while batch:
                outcome = engine.process(batch)
                worded = rejects.add(rows, outcome.batch.rejections, len(rows.values) - len(batch))
                yield replace(outcome, batch=replace(outcome.batch, rejections=worded))
                batch = batch.after(len(outcome.batch))
        yield from engine.finish()
        rejects.finish()

    def _rows(self, config: Config, deserializer: Deserializer) -> Iterator[FileRows]:
        rows = self._read(config)
        if not (self.shuffle or self._needs_time(config)):
            return rows
        rows = showing_progress(rows, "Reading")
        if self.shuffle:
            return shuffled(rows)
        return by_time(rows, deserializer, len(self._paths), not config.running_features)

    def _read(self, config: Config) -> Iterator[FileRows]:
        fields, late = config.event_fields, config.labels is not None
        need_label = not (self.load or self.labels or fields.label_filters or self.files[1:])
        if self.labels:  # read first, because it is the shorter wait for a fault in its header
            yield from in_file_order(read_labels(self.labels, fields), len(self.files))
        seen = set[str]() if self.files[1:] else None
        for number, file in enumerate(self.files):
            rows = read_events(file, fields, self.columns, need_label, late, seen)
            yield from in_file_order(rows, number)
        if seen and (absent := [name for name in fields.kinds if name not in seen]):
            raise ConfigError(f"no file has the column {', '.join(absent)}, which the config names")
