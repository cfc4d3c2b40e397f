"""Three answers in plain words: is the model right, have its inputs changed, do events flow?"""

import time
from collections import Counter
from collections.abc import Sequence

import msgspec

from stream_nb.monitoring.measurements import Lately, Measurements
from stream_nb.monitoring.status import Status

QUESTIONS = "Is the model right?", "Have its inputs changed?", "Are events getting through?"
WORSE = "Worse than the prior"

_SEVERITY = {"good": 0, "idle": 0, "warn": 1, "bad": 2}
_FEWEST_LABELS = 20
_OVER_SECONDS = 3_600  # for which a verdict says that a trouble is over
_STALL_SECONDS = 60


class Trouble(msgspec.Struct, frozen=True):
    answer: str
    began: float
    ended: float


class Verdict(msgspec.Struct, frozen=True):
    tone: str  # good, idle, warn or bad
    answer: str
    detail: str
    since: float | None = None  # epoch seconds
    over: Trouble | None = None

    def after(self, old: Verdict | None) -> Verdict:
        """With when it began, and what it has ended."""
        now = time.time()
        if old is None or old.since is None:
            return msgspec.structs.replace(self, since=now)
        over = old.over if old.over and old.over.ended > now - _OVER_SECONDS else None
        # A warning that only trailed a worse trouble does not hide that one.
        if _SEVERITY[self.tone] < _SEVERITY[old.tone] and not (over and over.ended == old.since):
            over = Trouble(old.answer, old.since, now)
        since = old.since if self.tone == old.tone else now
        return msgspec.structs.replace(self, since=since, over=None if self.tone == "bad" else over)


def of_service(now: Lately, status: Status, any_event_is_a_label: bool) -> list[Verdict]:
    mixes = {"labels": now.label_drift.drifting, "predictions": now.prediction_drift.drifting}
    moved = {name: each.score or 0 for name, each in now.feature_drift.items() if each.drifting}
    scored, lacking = now.scored
    absent = [name for name, count in lacking.items() if count == scored >= 100]
    joined = None if any_event_is_a_label else _join(now, status)
    return [joined or _model(now, status), _inputs(now, moved, mixes, absent), _flow(now, status)]


def of_replay(now: Measurements) -> list[Verdict]:
    """These judge the whole file."""
    figures, counts = now.figures, now.counts
    if (loss := figures.log_loss) is None or (prior := figures.baseline_log_loss) is None:
        model = Verdict("idle", "No labels yet", "Quality is known once labels arrive.")
    else:
        model = _against_prior(loss, prior, figures.evaluated, loss > prior)
        if never := figures.never_predicted if model.tone == "good" else None:
            model = Verdict("warn", f"Never predicts {_some(never)}", model.detail)
    mixes = {"labels": bool(now.label_drift.total), "predictions": bool(now.prediction_drift.total)}
    moved = {name: float(each.total) for name, each in now.feature_drift.items() if each.total}
    absent = [name for name, count in now.missing.items() if count == counts.predictions > 0]
    flow = _rejections(counts.events, counts.rejected) or Verdict(
        "good", f"{counts.events:,} events read", f"{counts.rejected.total():,} were rejected."
    )
    return [model, _inputs(now, moved, mixes, absent), flow]


def _join(now: Lately, status: Status) -> Verdict | None:
    (count, outcomes), advice = now.labels, "Check their ids, times and keys."
    if status.misaligned:
        return Verdict("bad", "Labels cannot be joined", "They are not partitioned as events are.")
    if count >= _FEWEST_LABELS and outcomes["late"] > count / 2:
        detail = (
            f"{outcomes['late']:,} of the last {count:,} came after their predictions fell due."
        )
        return Verdict("bad", "Labels come too late", detail)
    if count >= _FEWEST_LABELS and outcomes["unmatched"] > 0.9 * count:
        detail = f"{outcomes['unmatched']:,} of the last {count:,} found none. {advice}"
        return Verdict("bad", "Labels match no prediction", detail)
    return None


def _model(now: Lately, status: Status) -> Verdict:
    recent = now.quality
    if recent.log_loss is None:
        if status.waiting:
            return Verdict("idle", "Waiting for labels", f"{status.waiting:,} predictions wait.")
        return Verdict("idle", "No labels yet", "Quality is known once labels arrive.")
    if recent.worse_in:
        detail = (
            f"It was right on {recent.worse_accuracy:.0%} of the last {recent.worse_in:,} labels."
        )
        return Verdict("bad", WORSE, f"{detail} Guessing each class's usual share does better.")
    if recent.prior_loss is None or recent.labels < 50:
        return Verdict("idle", "Too few labels to tell", "That takes 50, of more than one class.")
    verdict = _against_prior(recent.log_loss, recent.prior_loss, recent.labels, False)
    if (
        verdict.tone == "good"
        and now.concept_drift.drifting
        and recent.log_loss > now.loss_before * 1.2
    ):
        return Verdict("warn", "Worse than it was", verdict.detail)
    return verdict


def _against_prior(loss: float, prior: float, labels: int, is_worse: bool) -> Verdict:
    detail = (
        f"On the last {labels:,} labels its log loss is {loss:.3f}, against {prior:.3f} "
        "for always guessing each class's usual share."
    )
    if is_worse:
        return Verdict("bad", WORSE, detail)
    if loss >= prior:
        return Verdict("warn", "No better than the prior", detail)
    return Verdict("good", "Better than the prior", detail)


def _inputs(
    now: Lately, moved: dict[str, float], mixes: dict[str, bool], absent: list[str]
) -> Verdict:
    changed = " and ".join(name for name, has_changed in mixes.items() if has_changed)
    mix = f"The mix of {changed} has changed." if changed else ""
    if moved:
        names = sorted(moved, key=lambda name: -moved[name])
        detail = (
            f"{len(moved):,} of {len(now.feature_drift):,} features moved away from what is usual."
        )
        return Verdict("bad", f"Drift in {_some(names)}", f"{detail} {mix}".strip())
    if absent:
        return Verdict("warn", f"Missing: {_some(absent)}", "No recent event has a value there.")
    if mix:
        return Verdict("warn", f"The mix of {changed} has changed", "No feature has drifted.")
    if all(each.score is None for each in now.feature_drift.values()):
        return Verdict("idle", "No reference yet", "The first 2,000 events show what is usual.")
    return Verdict("good", "No feature has drifted", "Recent events look as usual.")


def _flow(now: Lately, status: Status) -> Verdict:
    unread = f"{status.lag:,} events are unread."
    if status.registry_away:
        return Verdict(
            "bad", "Waiting for Schema Registry", f"Its schemas cannot be read. {unread}"
        )
    if not status.healthy:
        return Verdict("bad", "Stuck", "The service makes no progress, and needs a restart.")
    if status.state == "restoring":
        return Verdict("warn", "Loading its state", "Nothing is scored meanwhile.")
    if not status.ready:
        return Verdict("bad", "Cut off from Kafka", "Nothing is scored. The log names the cause.")
    if refusals := _rejections(*now.records):
        return refusals
    is_silent = time.time() > (status.last_commit or 0) + _STALL_SECONDS
    if status.lag > 1_000 and is_silent and not now.rate:
        return Verdict("bad", "Stalled", unread)
    if now.rate and status.lag > max(1_000, 5 * now.rate):
        return Verdict("warn", f"About {status.lag / now.rate:,.0f} s behind", unread)
    if status.last_expired > time.time() - _OVER_SECONDS:
        detail = f"Kafka deleted {status.expired_records:,} before they were read."
        return Verdict("warn", "Events were lost", detail)
    return (
        Verdict("good", "Keeping up", unread)
        if now.rate
        else Verdict("idle", "No events just now", unread)
    )


def _rejections(records: int, rejected: Counter[str]) -> Verdict | None:
    if (count := rejected.total()) <= records / 100:
        return None
    [(reason, _)] = rejected.most_common(1)
    detail = f"{count:,} of the last {records:,}, mostly as {reason}."
    if count == records:
        return Verdict("bad", "Every event is rejected", detail)
    return Verdict(
        "bad" if count > records / 2 else "warn", f"{count / records:.0%} are rejected", detail
    )


def _some(names: Sequence[str]) -> str:
    return f"{names[0]} and {len(names) - 1:,} more" if len(names) > 2 else " and ".join(names)
