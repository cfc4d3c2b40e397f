"""The loops that people write by hand, and the ceiling. PEER in the environment picks one.

They are started like the service, and read its config for topics and fields. None saves any state.
"""

import gc
import json
import math
import os
import sys
import time
from operator import attrgetter
from pathlib import Path

import msgspec
from river import feature_extraction, linear_model, naive_bayes, preprocessing

from stream_nb.config.loading import load_config
from stream_nb.kafka.clients import connect
from stream_nb.kafka.topics import partitions_of


def fields(config, kind):
    kinds = config.feature_schema.kinds
    return [path.rpartition(".")[2] for path, its in kinds.items() if its == kind]


def logistic(config):
    """librdkafka in batches, msgspec, River's scaler and logistic regression; no transactions."""
    from confluent_kafka import Consumer, Producer

    common = {"bootstrap.servers": config.kafka.bootstrap_servers}
    consumer = Consumer(
        common
        | {"group.id": config.name, "auto.offset.reset": "earliest", "fetch.queue.backoff.ms": 10}
    )
    consumer.subscribe(config.input_topics)
    producer = Producer(common | {"linger.ms": 20, "delivery.report.only.error": True})
    numeric, categorical, text = (fields(config, k) for k in ("numeric", "categorical", "text"))
    features = [(name, float) for name in numeric] + [(name, str) for name in categorical + text]
    nested = "." in next(iter(config.features))
    if nested:
        after = msgspec.defstruct("After", features, gc=False)
        features = [("payload", msgspec.defstruct("Payload", [("after", after)], gc=False))]
    struct = msgspec.defstruct("Event", [*features, ("id", str), ("y", str | None, None)], gc=False)
    decode, encode = msgspec.json.Decoder(struct, strict=False).decode, msgspec.json.encode
    if config.schema_registry:
        decode = framed(config, struct)
    astuple, output, rejected = msgspec.structs.astuple, config.output_topic, config.rejected_topic
    binary = os.environ["CLASSES"] == "2"
    model = linear_model.LogisticRegression() if binary else linear_model.SoftmaxRegression()
    scaler, words = preprocessing.StandardScaler(), feature_extraction.BagOfWords()
    first_category = len(numeric)
    while True:
        for message in consumer.consume(2_000, 0.05):
            try:
                event = decode(message.value())
            except Exception:  # each deserializer has its own
                producer.produce(rejected, message.value(), message.key())
                continue
            values = astuple(event.payload.after if nested else event)
            raw = dict(zip(numeric, values, strict=False))
            x = scaler.transform_one(raw)
            for pair in zip(categorical, values[first_category:], strict=False):
                x[pair] = 1.0
            if text:
                x.update(words.transform_one(event.note))
            p = model.predict_proba_one(x)
            if binary:
                p = {"class0": p[False], "class1": p[True]}
            best = max(p, key=p.get, default=None)
            prediction = {"id": event.id, "prediction": best, "probabilities": p}
            producer.produce(output, encode(prediction), message.key())
            if event.y is not None:
                scaler.learn_one(raw)
                model.learn_one(x, event.y == "class1" if binary else event.y)
        producer.poll(0)


def framed(config, struct):
    """confluent-kafka's deserializer, in place of msgspec's."""
    from confluent_kafka.schema_registry import SchemaRegistryClient
    from confluent_kafka.schema_registry.avro import AvroDeserializer
    from confluent_kafka.schema_registry.protobuf import ProtobufDeserializer
    from confluent_kafka.serialization import SerializationContext

    from benchmarks.service.encoders import field_types, proto
    from tests.support.framed import protobuf_classes

    context = SerializationContext(config.input_topics[0], "value")
    if os.environ["FORMAT"] == "avro":
        read = AvroDeserializer(SchemaRegistryClient({"url": config.schema_registry.url}))
        return lambda value: struct(**read(value, context))
    made = protobuf_classes(proto(field_types(config.feature_schema.kinds)))["Event"]
    read, values = ProtobufDeserializer(made), attrgetter(*struct.__struct_fields__)
    return lambda value: struct(*values(read(value, context)))


def bayes(config):
    """kafka-python, json, and River's Gaussian and categorical Naive Bayes; no transactions."""
    from kafka import KafkaConsumer, KafkaProducer

    common = {"bootstrap_servers": config.kafka.bootstrap_servers, "metrics_enabled": False}
    consumer = KafkaConsumer(
        *config.input_topics, group_id=config.name, auto_offset_reset="earliest", **common
    )
    producer = KafkaProducer(linger_ms=50, batch_size=256 << 10, **common)
    numeric, categorical = fields(config, "numeric"), fields(config, "categorical")
    gaussian, counts = naive_bayes.GaussianNB(), naive_bayes.CategoricalNB()
    output = config.output_topic
    while True:
        for messages in consumer.poll(50, max_records=1_000).values():
            for message in messages:
                event = json.loads(message.value)
                numbers = {name: event[name] for name in numeric}
                categories = {name: event[name] for name in categorical}
                second = counts.joint_log_likelihood(categories)
                scores = {
                    c: score + second[c] - math.log(gaussian.p_class(c))
                    for c, score in gaussian.joint_log_likelihood(numbers).items()
                }
                best = max(scores, key=scores.get, default=None)
                odds = {c: math.exp(score - scores[best]) for c, score in scores.items()}
                total = sum(odds.values())
                p = {c: value / total for c, value in odds.items()}
                prediction = {"id": event["id"], "prediction": best, "probabilities": p}
                producer.send(output, json.dumps(prediction).encode(), message.key)
                gaussian.learn_one(numbers, event["y"])
                counts.learn_one(categories, event["y"])


def streams(config):
    """Becomes the JVM, so that the process's CPU time and memory are the peer's."""
    from tests.support.broker import fetch_jars

    folder = Path(__file__).with_name("jvm")
    java = ["java", "-cp", f"{fetch_jars(folder / 'pom.xml')}/*", str(folder / "NaiveBayes.java")]
    topics = config.input_topics[0], config.output_topic
    names = (",".join(fields(config, kind)) for kind in ("numeric", "categorical"))
    os.chdir(Path(sys.argv[-1]).parent)
    os.execvp("java", [*java, config.kafka.bootstrap_servers, config.name, *topics, *names])


def copy(config):
    """The ceiling: the service's own client only copies records, committing every 100 ms."""
    client = connect(config.kafka, config.name)
    group, consumer = client.group(config.name, config.input_topics), client.consumer()
    producer = client.producer(config.name)
    while not (assignment := group.poll(0.05)):
        pass
    partitions = partitions_of(client.admin().describe(config.input_topics), config.input_topics)
    consumer.assign(dict.fromkeys(partitions, 0))
    while True:
        if batch := consumer.poll(0.05):
            producer.begin()
            deadline = time.monotonic() + 0.1
            while batch:
                producer.send(config.output_topic, batch.keys, batch.values)
                batch = time.monotonic() < deadline and consumer.poll(0)
            producer.send_offsets(consumer.positions(), assignment)
            producer.commit()
        group.poll(0)


def unmonitored(_):
    """The service itself, with a monitor that does nothing."""
    from stream_nb.cli.main import main
    from stream_nb.monitoring.monitor import Monitor

    Monitor.record = lambda *_: None
    main()


if __name__ == "__main__":
    gc.freeze()  # as the service does
    gc.set_threshold(100_000)
    loop = globals()[os.environ["PEER"]]
    loop(load_config(Path(sys.argv[-1])))
