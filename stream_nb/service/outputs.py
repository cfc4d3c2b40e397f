"""The topics that predictions go to. A copy of a config must not write into the original's."""

from stream_nb.config import Config
from stream_nb.errors import ConfigError
from stream_nb.kafka.protocols import Admin
from stream_nb.kafka.topics import COMPACTED, ensure_topic, partitions_of


def ensure_outputs(admin: Admin, config: Config, width: int, replicas: int | None) -> None:
    for topic in config.output_topics:
        settings = COMPACTED if topic == config.output.latest_topic else ()
        ensure_topic(admin, topic, width, replicas, *settings)
    ensure_topic(admin, config.rejected_topic, 1, replicas)


def written_outputs(admin: Admin, config: Config) -> set[str]:
    """Those that have ever had a record. The default topic has our name, so it is ours."""
    topics = set(config.output_topics) - {f"{config.name}-predictions"}
    if config.output.shared or not topics:
        return set()
    found = admin.describe(topics)
    return {p.topic for p, end in admin.end_offsets(partitions_of(found, found)).items() if end}


def refuse_foreign(config: Config, foreign: set[str]) -> None:
    if foreign:
        raise ConfigError(
            f"the topic {min(foreign)} holds records that {config.name} did not write. If this "
            "config is a copy of another, give it output topics of its own. To write there all "
            "the same, set output.shared: true"
        )
