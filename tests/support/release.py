"""The traffic behind the fixtures that earlier releases wrote. Changing it would spoil them."""

from tests.support.events import DAY, START, event

SETTINGS = {
    "events": {"id": "id", "label": "y", "time": "at"},
    "features": {"x": "numeric", "plan": "categorical", "app": "binary", "note": "text"},
    "labels": {"wait": "10d", "default": "no"},
}


def days(start, stop):
    """Twelve customers a day. Those who leave do so five days later."""
    records = []
    for day in range(start, stop):
        at = {"at": START + day * DAY}
        records += [event(n, labelled=False) | at for n in range(12 * day, 12 * day + 12)]
        earlier = map(event, range(max(0, 12 * (day - 5)), max(0, 12 * (day - 4))))
        records += [{"id": e["id"], "y": "yes"} | at for e in earlier if e["y"] == "yes"]
    return records
