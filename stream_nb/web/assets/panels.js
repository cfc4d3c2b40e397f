// The parts of the page that are text: verdicts, tiles, rankings and tables.

const RANKED = 200;

// A verdict is [tone, answer, detail].
function qualityVerdict(state) {
  const { log_loss, baseline, evaluated, never_predicted } = state;
  if (!evaluated) return ["idle", "No labels yet", "Quality is known once labels arrive."];
  const detail = `Log loss is ${fixed(log_loss)}; the prior alone gives ${fixed(baseline.log_loss)}.`;
  if (log_loss > baseline.log_loss) return ["bad", "Worse than the prior", detail];
  if (state.service && state.concept_drifting) {
    const rise = state.alarms.findLast((alarm) => alarm.kind === "concept");
    const now = `Recent accuracy is ${percent(state.recent_accuracy)}. The prior alone gives ${percent(baseline.accuracy)}.`;
    return ["warn", rise ? `Log loss rose at ${clock(rise.time)}` : "Log loss rose", now];
  }
  if (never_predicted.length) return ["warn", `Never predicts ${never_predicted.join(", ")}`, detail];
  return ["good", "Better than the prior", detail];
}

function inputVerdict({ features, label_drifting, prediction_drifting, service, predictions, drift }) {
  const moved = features
    .filter((f) => (service ? f.drifting : Object.hasOwn(drift.features, f.name)))
    .sort((a, b) => b.drift - a.drift);
  const mixes = [
    (service ? label_drifting : drift.labels.length) && "labels",
    (service ? prediction_drifting : drift.predictions.length) && "predictions",
  ].filter(Boolean);
  const mix = mixes.length ? `The mix of ${mixes.join(" and ")} changed.` : "";
  const absent = features.filter((f) => predictions && f.missing === predictions);
  const names = (some) =>
    some.length > 2 ? `${some[0].name} and ${some.length - 1} more` : some.map((f) => f.name).join(" and ");
  if (moved.length) {
    return ["bad", `Drift in ${names(moved)}`, `${moved.length} of ${features.length} features moved. ${mix}`];
  }
  if (absent.length) return ["warn", `Missing: ${names(absent)}`, "No event has had a value there."];
  if (features.every((f) => f.drift == null)) {
    return ["idle", "No reference yet", "Features are compared from the 2,000th event."];
  }
  return [mix ? "warn" : "good", "No feature has drifted", mix || "Recent events are like the reference."];
}

function flowVerdict({ service, events, rejected, rejections, history }) {
  const [worst] = Object.entries(rejections).sort((a, b) => b[1] - a[1]);
  const refusals = worst ? `${whole(rejected)} rejected, mostly ${worst[0]}.` : "Nothing rejected.";
  const detail = service ? `${whole(service.lag)} records unread. ${refusals}` : refusals;
  if (service && !service.ready) return ["bad", "Not ready", "Restoring, or cut off from the broker."];
  if (service?.misaligned) {
    return ["bad", "Labels cannot be joined", "Events and labels are not partitioned alike."];
  }
  if (rejected > events / 100) return ["warn", `${percent(rejected / events)} rejected`, detail];
  if (!service) return ["good", `${whole(events)} events read`, detail];
  const rate = recentRate(history);
  if (service.lag > Math.max(1000, 5 * rate)) {
    return rate ? ["warn", `About ${whole(service.lag / rate)} s behind`, detail] : ["bad", "Stalled", detail];
  }
  return rate ? ["good", "Keeping up", detail] : ["idle", "No events just now", detail];
}

function recentRate(history) {
  const last = history.slice(-5);
  return last.length ? last.reduce((sum, [, rate]) => sum + rate, 0) / last.length : null;
}

function showHeader(state) {
  const { service } = state;
  document.title = `${state.name} · stream-nb`;
  byId("name").textContent = state.name === "stream-nb" ? "" : state.name;
  const totals = [`${whole(state.events)} events`, `${whole(state.evaluated)} evaluated`];
  if (service?.waiting) totals.push(`${whole(service.waiting)} waiting for a label`);
  totals.push(service ? `model version ${whole(service.model_version)}` : `${whole(state.learned)} learned`);
  byId("totals").textContent = totals.join("  ·  ");
  showPill(service ? "good" : "idle", service ? "Live" : "Replay");
}

function showPill(tone, text) {
  Object.assign(byId("pill"), { className: `pill ${tone}`, textContent: text });
}

function showVerdicts(state) {
  const verdicts = [
    ["Is the model right?", qualityVerdict(state)],
    ["Have its inputs changed?", inputVerdict(state)],
    ["Are events getting through?", flowVerdict(state)],
  ];
  byId("verdicts").replaceChildren(...verdicts.map(([question, [tone, answer, detail]]) =>
    element("div", `card verdict ${tone}`,
      element("p", "", question), element("strong", "", answer), element("p", "", detail))));
}

function showTiles(state) {
  const { baseline, service } = state;
  const tiles = [
    service
      ? ["Throughput", whole(recentRate(state.history)), "records a second"]
      : ["Predictions", whole(state.predictions), `${whole(state.evaluated)} met a label`],
    service
      ? ["Recent accuracy", percent(state.recent_accuracy), `${percent(state.accuracy)} since the start`]
      : ["Accuracy", percent(state.accuracy), `${percent(baseline.accuracy)} for the prior`],
    ["Implied accuracy", percent(state.expected_accuracy), "from the scores alone"],
    ["Log loss", fixed(state.log_loss), `${fixed(baseline.log_loss)} for the prior`],
    ["Brier score", fixed(state.brier), `${fixed(baseline.brier)} for the prior`],
    ["ROC AUC", fixed(state.roc_auc), "0.500 for the prior"],
  ];
  byId("tiles").replaceChildren(...tiles.map(([name, value, note]) =>
    element("div", "tile", element("p", "", name), element("strong", "", value), element("p", "", note))));
}

// Ranks the features by `key`, with bars that are full at `least` or the largest value.
function showRanking(key, features, least, threshold) {
  const ranked = features.toSorted((a, b) => b[key] - a[key]).slice(0, RANKED);
  const along = (value) => `${(100 * value) / Math.max(least, ranked[0][key])}%`;
  byId(key).replaceChildren(...ranked.map((feature) => {
    const track = element("div", "track", element("div", "fill"));
    track.firstChild.style.width = along(feature[key]);
    if (threshold) track.appendChild(element("div", "mark")).style.left = along(threshold);
    const row = element("div", threshold && feature.drifting ? "rank bad" : "rank",
      element("span", "clip", feature.name), track, element("span", "", fixed(feature[key], 2)));
    row.title = feature.name;
    return row;
  }));
}

function showTables({ classes, alarms, evaluated, service }) {
  const perClass = classes.map((c) => [c.name, whole(c.labels), percent(c.precision), percent(c.recall), fixed(c.f1)]);
  byId("classes").replaceChildren(
    evaluated ? table(["Class", "Labels", "Precision", "Recall", "F1"], perClass) : empty("Waiting for labels"));
  const log = alarms.toReversed().map((alarm) =>
    [alarmName(alarm), whole(alarm.event), service ? clock(alarm.time) : alarm.kind]);
  byId("alarms").replaceChildren(
    log.length ? table(["What changed", "Event", service ? "Time" : "Kind"], log) : empty("None"));
}
