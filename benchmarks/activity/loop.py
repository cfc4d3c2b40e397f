"""The peer: librdkafka, msgspec, a dict of counters and River's logistic regression.

It makes the same 12 features and the same scores, with no transactions and no saved state. It is
started like the service, and reads that config for its topics and whether it has a schedule.
"""

import gc
import os
import sys
from collections import deque
from pathlib import Path

import msgspec
from confluent_kafka import Consumer, Producer
from river import linear_model, preprocessing

from benchmarks.activity.stream import DAY, WAIT_DAYS
from stream_nb.config.loading import load_config

WEEK, MONTH, MINUTE = 7 * DAY, 30 * DAY, 60_000


class Event(msgspec.Struct, gc=False):
    id: str
    at: int
    type: str
    amount: float | None = None
    device: str | None = None
    plan: str | None = None


class Customer(msgspec.Struct, gc=False):
    first: int
    last: int
    active: int
    logins_7d: float = 0.0
    logins_30d: float = 0.0
    views: float = 0.0
    tickets: float = 0.0
    spend_7d: float = 0.0
    spend_30d: float = 0.0
    payments: int = 0
    mean: float = 0.0
    squares: float = 0.0
    plan: str | None = None
    device: str | None = None
    cancelled: int = 0
    waits_from: int = 0


def update(c, event):
    age, c.last = c.last - event.at, event.at
    week, month = 2 ** (age / WEEK), 2 ** (age / MONTH)
    c.logins_7d *= week
    c.views *= week
    c.spend_7d *= week
    c.logins_30d *= month
    c.tickets *= month
    c.spend_30d *= month
    kind = event.type
    if kind == "login":
        c.logins_7d += 1
        c.logins_30d += 1
        c.active, c.device = event.at, event.device
    elif kind == "view":
        c.views += 1
    elif kind == "payment":
        amount, gap = event.amount, event.amount - c.mean
        c.spend_7d += amount
        c.spend_30d += amount
        c.payments += 1
        c.mean += gap / c.payments
        c.squares += gap * (amount - c.mean)
        c.active = event.at
    elif kind == "ticket":
        c.tickets += 1
    elif kind == "profile":
        c.plan = event.plan
    elif not c.cancelled:
        c.cancelled = event.at


def features(c, now):
    week, month = 2 ** ((c.last - now) / WEEK), 2 ** ((c.last - now) / MONTH)
    return {
        "logins_7d": c.logins_7d * week,
        "logins_30d": c.logins_30d * month,
        "views": c.views * week,
        "tickets": c.tickets * month,
        "spend_7d": c.spend_7d * week,
        "spend_30d": c.spend_30d * month,
        "basket": c.mean,
        "basket_spread": (c.squares / (c.payments or 1)) ** 0.5,
        "days_silent": (now - c.active) / DAY,
        "tenure": (now - c.first) / DAY,
    }


def main(config, events):
    common = {"bootstrap.servers": config.kafka.bootstrap_servers}
    reading = {"auto.offset.reset": "earliest", "fetch.queue.backoff.ms": 10}
    consumer = Consumer(common | reading | {"group.id": config.name})
    consumer.subscribe(config.input_topics)
    producer = Producer(common | {"linger.ms": 20, "delivery.report.only.error": True})
    decode, encode, output = (
        msgspec.json.Decoder(Event).decode,
        msgspec.json.encode,
        config.output_topic,
    )
    model, scaler = linear_model.LogisticRegression(), preprocessing.StandardScaler()
    customers, waiting, scheduled = {}, deque(), bool(config.every_ms)
    by_minute, minute, done = [[] for _ in range(DAY // MINUTE)], None, 0

    def score(who, c, now):
        raw = features(c, now)
        x = scaler.transform_one(raw)
        x[c.plan] = x[c.device] = 1.0
        p = model.predict_proba_one(x)
        made = {"id": who, "time": now, "probabilities": {"no": p[False], "yes": p[True]}}
        producer.produce(output, encode(made), who)
        if now >= c.waits_from:  # as labels.min_gap
            c.waits_from = now + WAIT_DAYS * DAY // 30
            waiting.append((now + WAIT_DAYS * DAY, c, raw, x))

    while done < events:
        messages = consumer.consume(2_000, 0.05)
        if messages and not done:
            print("Serving", file=sys.stderr, flush=True)
        done += len(messages)
        for message in messages:
            event = decode(message.value())
            now = event.at
            while scheduled and (minute := minute or now // MINUTE) < now // MINUTE:
                minute += 1
                for who, c in by_minute[minute % len(by_minute)]:
                    if not c.cancelled:
                        score(who, c, minute * MINUTE)
            if (c := customers.get(event.id)) is None:
                c = customers[event.id] = Customer(now, now, now)
                by_minute[hash(event.id) % len(by_minute)].append((event.id, c))
            update(c, event)
            if not (scheduled or c.cancelled):
                score(event.id, c, now)
            while waiting and waiting[0][0] < now:
                end, c, raw, x = waiting.popleft()
                scaler.learn_one(raw)
                model.learn_one(x, 0 < c.cancelled <= end)
        producer.poll(0)
    producer.flush()


if __name__ == "__main__":
    gc.freeze()  # as the service does
    gc.set_threshold(100_000)
    main(load_config(Path(sys.argv[-1])), int(os.environ["EVENTS"]))
    print("Done", file=sys.stderr, flush=True)
