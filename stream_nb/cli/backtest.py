"""The work of `replay`."""

import json
import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path

from stream_nb.cli.console import notice, prepare_kernel
from stream_nb.cli.progress import showing_progress
from stream_nb.cli.side_by_side import Replayed, print_side_by_side
from stream_nb.cli.summary import print_summary
from stream_nb.config import Config
from stream_nb.config.loading import ENV_PREFIX, load_config
from stream_nb.engine.engine import Engine
from stream_nb.engine.fit import check_model
from stream_nb.engine.outcome import Outcome
from stream_nb.engine.read_ahead import ReadAhead
from stream_nb.errors import ConfigError, FormatError
from stream_nb.formats.files.date_order import with_date_order
from stream_nb.formats.files.file_events import FileDeserializer, FileEvents
from stream_nb.formats.files.ordering import shuffled, sorted_by, time_keys
from stream_nb.formats.files.output import refuse_overwrites, replacing
from stream_nb.formats.files.reader import read_events, read_labels
from stream_nb.formats.files.rejects import Rejects
from stream_nb.formats.files.source import ReadOptions
from stream_nb.formats.predictions import PredictionWriter
from stream_nb.model import snapshot
from stream_nb.model.model import Model
from stream_nb.monitoring.comparison import Losses
from stream_nb.monitoring.monitor import Monitor
from stream_nb.web.page import write_report


@dataclass
class Backtest:
    """Its fields are the command's options."""

    config_paths: tuple[Path, ...]
    by: tuple[str, ...]
    files: tuple[Path, ...]
    columns: str | None
    encoding: str | None
    sheet: str | None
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
        configs = [self._config(path) for path in self.config_paths]
        runs = [self._replay(*each) for each in zip(self.config_paths, configs, strict=True)]
        if runs[1:]:
            print_side_by_side(runs, self.as_json)
        else:
            print_summary(runs[0].name, runs[0].now, self.as_json, runs[0].seconds)

    def _config(self, path: Path) -> Config:
        segments = {f"{ENV_PREFIX}MONITORING__SEGMENTS": json.dumps(self.by)} if self.by else {}
        self._check(config := load_config(path, os.environ | segments))
        return config

    def _replay(self, config_path: Path, config: Config) -> Replayed:
        is_compared, losses = len(self.config_paths) > 1, Losses()
        with ExitStack() as stack:
            paths = filter(None, (self.predictions, self.save, self.report))
            outputs = {path: stack.enter_context(replacing(path)) for path in paths}
            prepare_kernel()
            model, topics = self._model(config), list(map(str, self._paths))
            engine = Engine(config, model, self.delay, topics=topics, detailed=is_compared)
            stack.enter_context(closing(engine))
            writer = PredictionWriter(config)
            monitor = Monitor(config)
            started = time.perf_counter()
            for outcome in self._outcomes(config, engine):
                monitor.record(outcome)
                if is_compared:
                    losses.add(outcome.evaluations)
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
        return Replayed(str(config_path), config.name, monitor.measurements(), losses, seconds)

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
        if self.config_paths[1:] and (self.predictions or self.save or self.report):
            raise ConfigError("--predictions, --save and --report go with one config only")
        if self.config_paths[1:] and not all(path.is_file() for path in self._paths):
            raise ConfigError("each config reads the files anew, so they cannot come from a pipe")
        inputs = [*self.config_paths, *self._paths]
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
        rejects = Rejects(self._paths, notice)
        reads = showing_progress(self._ordered(config, rejects), "Replaying")
        ahead = ReadAhead(lambda: next(reads, None), lambda: True)
        while (read := ahead.take()) is not None or (read := next(reads, None)) is not None:
            batch = read.batch
            while batch:
                outcome = engine.process(batch, ahead.during)
                rejects.add(read, outcome.batch.rejections, len(read) - len(batch))
                yield outcome
                batch = batch.after(len(outcome.batch))
        yield from engine.finish()
        rejects.finish()

    def _ordered(self, config: Config, rejects: Rejects) -> Iterator[FileEvents]:
        batches = self._read(config, rejects)
        if not (self.shuffle or self._needs_time(config)):
            return batches
        batches = showing_progress(batches, "Reading")
        if self.shuffle:
            return shuffled(batches)
        files, labels_last = len(self._paths), not config.running_features
        return sorted_by((read, time_keys(read, files, labels_last)) for read in batches)

    def _read(self, config: Config, rejects: Rejects) -> Iterator[FileEvents]:
        """A file that is named for a topic of `events.by_topic` is read as that topic is."""
        late, by_filter = config.labels is not None, config.event_fields.label_filters
        need_label = not (self.load or self.labels or by_filter or self.files[1:])
        options = ReadOptions(self.columns, self.encoding, self.sheet, notice)
        seen = set[str]() if self.files[1:] else None
        files = list(enumerate(self._paths))
        if self.labels:  # read first, because it is the shorter wait for a fault in its header
            files.insert(0, files.pop())
        for number, path in files:
            fields = config.fields_of(_topic(path, config))
            if number < len(self.files):
                batches = read_events(path, fields, options, need_label, late, seen)
            else:
                batches = read_labels(path, fields, options._replace(columns=None, sheet=None))
            fields, batches = with_date_order(fields, batches, notice)
            deserializer = FileDeserializer(fields, number)
            for rows in batches:
                rejects.count(rows, number)
                yield deserializer.deserialize(rows)
        if seen and (absent := [name for name in config.event_fields.kinds if name not in seen]):
            raise ConfigError(f"no file has the column {', '.join(absent)}, which the config names")


def _topic(path: Path, config: Config) -> str | None:
    """A topic's name may have dots too, as in `shop.orders.csv`; the longest one counts."""
    topics = [topic for topic in config.events.by_topic if f"{path.name}.".startswith(f"{topic}.")]
    return max(topics, key=len, default=None)
