"""Made-up subscribers and what they do, a day at a time.

Now and then a customer has doubts for about a month. Some go silent, and most of those cancel.
Others ask for a lower price, get it and stay. After the shift prices are higher, and they leave.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from stream_nb.columns.rows import Ints

ID, TIME = "customer_id", "at"
DAY_MS = 86_400_000
START = 946_684_800_000  # 2000-01-01, which leaves years to run through before today
CUSTOMERS = 1_000
EVENTS_A_DAY = 950  # roughly

_PLANS, _PRICES = np.array(["basic", "plus", "family"]), np.array([40, 55, 70])
_CONTRACTS = np.array(["monthly", "yearly"])
_THANKS = "thanks that solved it"
_ROUTINE_TICKETS = np.array(["how do I add a second line", "please update my address", _THANKS])
_PRICE_RISE = 25
_CONTENT, _FADING, _HAGGLING = range(3)
_DAYS_BEFORE = 120  # simulated and not shown, so that the first day is like any other
_MINUTE = 60_000


@dataclass
class _Group:
    """Events of one type, as columns. Times are milliseconds into the day."""

    type: str
    customers: Ints
    times: Ints
    fields: dict[str, NDArray[Any]]


class Day:
    """A day's events in order. No two have the same time, so a time says what has been sent."""

    def __init__(self, number: int, shifted: bool, groups: list[_Group]) -> None:
        self.shifted, self._groups = shifted, groups
        times = np.concatenate([group.times for group in groups])
        self._order, steps = times.argsort(kind="stable"), np.arange(len(times))
        distinct = np.maximum.accumulate(times[self._order] - steps) + steps
        self.times: Ints = START + number * DAY_MS + distinct

    def records(self) -> tuple[list[bytes], list[bytes]]:
        """Kafka keys, and JSON values."""
        rows: list[tuple[str, str, dict[str, Any]]] = []
        for group in self._groups:
            columns = [column.tolist() for column in (group.customers, *group.fields.values())]
            for customer, *values in zip(*columns, strict=True):
                fields = dict(zip(group.fields, values, strict=True))
                rows.append((f"c{customer}", group.type, fields))
        rows = [rows[at] for at in self._order.tolist()]
        dates = np.datetime_as_string(self.times.astype("datetime64[ms]"), timezone="UTC")
        return [who.encode() for who, _, _ in rows], [
            msgspec.json.encode({ID: who, TIME: date, "type": kind, **fields})
            for (who, kind, fields), date in zip(rows, dates.tolist(), strict=True)
        ]


def simulate(shift_day: float) -> Iterator[Day]:
    """Every day from `START` on, the same at each call."""
    population = _Population(CUSTOMERS)
    for number in count(-_DAYS_BEFORE):
        shifted = number >= shift_day
        groups = population.live(number, shifted)
        if number >= 0:
            yield Day(number, shifted, groups)


class _Population:
    """Each array has a place for each customer. A newcomer takes the place of one who left."""

    def __init__(self, size: int) -> None:
        self._random, self._size, self._joined = np.random.default_rng(0), size, 0
        self._ids, self._plan, self._contract, self._billing_day, self._mood, self._decides = (
            np.zeros((6, size), np.int64)
        )
        self._habit, self._extras = np.zeros((2, size))  # logins a day; paid on top of the plan
        self._last_ticket = np.full(size, "", object)
        self._in_log = np.zeros(size, np.bool_)
        self._shifted = False
        self._groups: list[_Group] = []
        self._replace(np.arange(size), -_DAYS_BEFORE)
        self._billing_day[:] = self._random.integers(30, size=size)

    def live(self, day: int, shifted: bool) -> list[_Group]:
        self._groups, self._shifted = [], shifted
        deciding = np.flatnonzero((self._mood != _CONTENT) & (self._decides == day))
        haggled = self._mood[deciding] == _HAGGLING
        risk = np.where(haggled, 0.95 if shifted else 0.05, 0.9)
        leaves = self._random.random(len(deciding)) < risk
        leaving, staying = deciding[leaves], deciding[~leaves]
        self._write(staying, np.full(len(staying), _THANKS))
        self._mood[staying] = _CONTENT

        others = np.delete(np.arange(self._size), leaving)
        self._doubt(others[self._mood[others] == _CONTENT], day)
        self._carry_on(others, day)
        self._add("cancel", leaving)
        self._replace(leaving, day)
        if day >= 0:
            self._arrive("signup", leaving)
            self._arrive("profile", np.flatnonzero(~self._in_log & (self._billing_day == day)))
        return self._groups

    def _doubt(self, content: Ints, day: int) -> None:
        draw, monthly = self._random.random(len(content)), self._contract[content] == 0
        fading = content[draw < np.where(monthly, 0.011, 0.004)]
        haggling = content[draw > 1 - 0.006 - 0.003 * self._plan[content]]
        for mood, who in ((_FADING, fading), (_HAGGLING, haggling)):
            self._mood[who] = mood
            self._decides[who] = day + self._random.integers(27, 36, len(who))
        complaining = self._some(fading, 0.5)
        self._write(complaining, np.full(len(complaining), "connection is slow again"))
        self._write(haggling, np.full(len(haggling), "too expensive any discount"))

    def _carry_on(self, who: Ints, day: int) -> None:
        self._add("login", np.repeat(who, self._random.poisson(self._login_rates(who))))
        self._pay(who[self._billing_day[who] == day % 30])
        content = who[self._mood[who] == _CONTENT]
        asking, changing = self._some(content, 0.02), self._some(content, 0.003)
        self._write(asking, self._random.choice(_ROUTINE_TICKETS, len(asking)))
        self._plan[changing] = self._random.integers(len(_PLANS), size=len(changing))
        self._add("profile", changing, plan=_PLANS[self._plan[changing]])

    def _replace(self, who: Ints, day: int) -> None:
        n = len(who)
        self._ids[who] = self._joined + np.arange(n)
        self._joined += n
        self._plan[who] = self._random.integers(len(_PLANS), size=n)
        self._contract[who] = self._random.random(n) < 0.4
        self._habit[who] = self._random.gamma(6, 1 / 6, n)
        self._extras[who] = self._random.gamma(2, 4, n)
        self._billing_day[who], self._mood[who] = day % 30, _CONTENT
        self._last_ticket[who] = self._random.choice(_ROUTINE_TICKETS, n)
        self._in_log[who] = False

    def _arrive(self, kind: str, who: Ints) -> None:
        """The first events: a profile, a payment, a look around, and a ticket.

        Older customers enter the log so too, each on their billing day. If all came at once, all
        features would warm up together, which looks like drift.
        """
        self._in_log[who] = True
        times = self._times(who)
        plans, contracts = _PLANS[self._plan[who]], _CONTRACTS[self._contract[who]]
        self._add(kind, who, times, plan=plans, contract=contracts)
        self._pay(who, times + _MINUTE)
        visits = np.maximum(1, self._random.poisson(2.5 * self._login_rates(who)))
        later = self._random.integers(2 * _MINUTE, 10 * _MINUTE, visits.sum())
        self._add("login", np.repeat(who, visits), np.repeat(times, visits) + later)
        self._write(who, self._last_ticket[who], times + 10 * _MINUTE)

    def _login_rates(self, who: Ints) -> NDArray[Any]:
        return self._habit[who] * np.where(self._mood[who] == _FADING, 0.05, 1)

    def _pay(self, who: Ints, times: Ints | None = None) -> None:
        amounts = _PRICES[self._plan[who]] + self._extras[who] + _PRICE_RISE * self._shifted
        self._add("payment", who, times, amount=amounts.round(2))

    def _write(self, who: Ints, messages: NDArray[Any], times: Ints | None = None) -> None:
        self._last_ticket[who] = messages
        self._add("ticket", who, times, message=messages)

    def _add(self, kind: str, who: Ints, times: Ints | None = None, **fields: NDArray[Any]) -> None:
        times = self._times(who) if times is None else times
        shown = self._in_log[who]
        fields = {name: column[shown] for name, column in fields.items()}
        self._groups.append(_Group(kind, self._ids[who[shown]], times[shown], fields))

    def _times(self, who: Ints) -> Ints:
        """They leave room for what follows a signup."""
        return self._random.integers(DAY_MS - 15 * _MINUTE, size=len(who))

    def _some(self, who: Ints, share: float) -> Ints:
        return who[self._random.random(len(who)) < share]
