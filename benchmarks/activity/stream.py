"""Made-up activity, at five events a customer and day, and a config of 12 features for it."""

import numpy as np

DAY = 86_400_000
START = 1_600_000_000_000 // DAY * DAY
PER_DAY, WAIT_DAYS = 5, 7
SHARES = {"login": 0.6, "view": 0.25, "payment": 0.1, "ticket": 0.02, "profile": 0.0295}
SHARES["cancel"] = 1 - sum(SHARES.values())


def _count(kind, half_life):
    return {"aggregate": "count", "where": {"type": kind}, "half_life": half_life}


SETTINGS = {
    "events": {"id": "id", "time": "at"},
    "features": {
        "plan": "categorical",
        "device": "categorical",
        "logins_7d": _count("login", "7d"),
        "logins_30d": _count("login", "30d"),
        "views": _count("view", "7d"),
        "tickets": _count("ticket", "30d"),
        "spend_7d": {"aggregate": "sum", "field": "amount", "half_life": "7d"},
        "spend_30d": {"aggregate": "sum", "field": "amount", "half_life": "30d"},
        "basket": {"aggregate": "mean", "field": "amount"},
        "basket_spread": {"aggregate": "std", "field": "amount"},
        "days_silent": {"aggregate": "since_last", "where": {"type": ["login", "payment"]}},
        "tenure": {"aggregate": "since_first"},
    },
    "score": {"every": "1d", "stop": {"type": "cancel"}, "forget_after": "365d"},
    "labels": {"wait": f"{WAIT_DAYS}d", "when": {"yes": {"type": "cancel"}}, "default": "no"},
}
_TEMPLATES = [
    b'{"id":"%s","at":%d,"type":"login","device":"model-%d"}',
    b'{"id":"%s","at":%d,"type":"view","page":"/items/%d"}',
    b'{"id":"%s","at":%d,"type":"payment","amount":%d9.5}',
    b'{"id":"%s","at":%d,"type":"ticket","queue":%d}',
    b'{"id":"%s","at":%d,"type":"profile","plan":"plan-%d"}',
    b'{"id":"%s","at":%d,"type":"cancel","reason":%d}',
]


def batches(customers, events, hot=0.0, size=4_000):
    """Keys and values. Everyone has a first event early on; a share `hot` is of one id."""
    random = np.random.default_rng(0)
    for start in range(0, events, size):
        numbers = np.arange(start, min(start + size, events))
        who = np.where(numbers < customers, numbers, random.integers(customers, size=len(numbers)))
        kinds = random.choice(len(SHARES), len(numbers), p=list(SHARES.values()))
        is_hot = (random.random(len(numbers)) < hot) & (kinds < 5)
        keys = [b"c-%d" % n for n in np.where(is_hot, 0, who).tolist()]
        times = START + numbers * DAY // (PER_DAY * customers)
        columns = (
            kinds.tolist(),
            keys,
            times.tolist(),
            random.integers(1, 7, size=len(keys)).tolist(),
        )
        yield keys, [_TEMPLATES[k] % (key, t, n) for k, key, t, n in zip(*columns, strict=True)]
