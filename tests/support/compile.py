"""Loads the compiled code. Run once, it fills the caches of Python and Numba for all tests."""

from compileall import compile_dir
from importlib import import_module

from stream_nb.cli.console import prepare_kernel
from stream_nb.config import Config
from stream_nb.formats.registry import schema_cache
from stream_nb.kafka.clients.kafka_python import record_batches
from stream_nb.service.service import warm_up
from tests.support.activity import activity_config
from tests.support.cluster import ROOT
from tests.support.events import SETTINGS

prepare_kernel()
compile_dir(ROOT / "stream_nb", quiet=1)
import_module("stream_nb.web.server")
record_batches.warm_up()
warm_up(Config.model_validate(SETTINGS | {"labels": {"wait": "1d"}}))
schema_cache.warm_up()
warm_up(activity_config(labels={"treated": {"type": "call"}}))
