"""The Kafka key for an event: its id, as text."""

from collections.abc import Sequence
from typing import Any

import msgspec

from stream_nb.config import Config
from stream_nb.events.batch import Refusal
from stream_nb.events.layout import Layout
from stream_nb.events.lenient import LenientReader
from stream_nb.model.names import spell


class KeyReader:
    """Reads the id alone, so that a fault in another field does not cost an event its key."""

    def __init__(self, config: Config) -> None:
        self._path = path = config.events.id
        if path is not None:
            events = config.events.model_copy(update={"label": path, "time": None})
            only_id = config.model_copy(update={"events": events, "features": {}})
            self._layout = Layout(only_id)
            self._strict = msgspec.json.Decoder(self._layout.struct)
            self._lenient = LenientReader(only_id, self._layout.flat)

    def read(self, values: Sequence[bytes]) -> list[bytes | None]:
        if self._path is None:
            return [None] * len(values)
        ids = self._layout.column(list(map(self._struct, values)), self._path)
        return [
            None if found is None else (found if type(found) is str else spell(found)).encode()
            for found in ids
        ]

    def _struct(self, value: bytes) -> Any:
        try:
            return self._strict.decode(value)
        except (ValueError, RecursionError):
            read = self._lenient.read(value)
            return self._layout.struct(**({} if isinstance(read, Refusal) else read))
