// The parts of the page that are text: verdicts, tiles, rankings and tables.

const MATRIX_CLASSES = 10; // with more, the commonest mistakes are listed instead
const OUTCOMES = {
  matched: "Labels that found their prediction",
  unmatched: "Labels that found none",
  late: "Labels that came too late",
  repeated: "Labels that were sent again",
  early: "Predictions whose label came first",
  defaulted: "Predictions that got the default",
  expired: "Predictions that got no label",
  erased: "Predictions that were erased",
  thinned: "Predictions too close to another to wait",
  too_old: "Predictions too old to wait",
  no_id: "Predictions without an id",
  treated: "Predictions that a campaign acted on",
};
const GROUPS = { holdout: "Held out", treated: "Contacted", untreated: "Neither" };

function showHeader(state) {
  const { service } = state;
  const [, worst] = ["bad", "warn"].map((tone) => state.verdicts.find(([, v]) => v.tone === tone)).find(Boolean) ?? [];
  document.title = `${worst ? `⚠ ${worst.answer} · ` : ""}${state.name} · stream-nb`;
  byId("name").textContent = state.name === "stream-nb" ? "" : state.name;
  const totals = [`${whole(state.events)} events`, `${whole(state.evaluated)} evaluated`];
  if (service?.waiting) totals.push(`${whole(service.waiting)} waiting for a label`);
  totals.push(service ? `model version ${whole(service.model_version)}` : `${whole(state.learned)} learned`);
  byId("totals").textContent = totals.join("  ·  ");
  showPill("idle", service ? "Live" : "Replay");
  byId("lost").hidden = true;
  document.body.classList.remove("lost");
}

// What is left on the page is old, so none of it may look like a verdict.
function showLost(state) {
  document.title = `⚠ No answer · ${state ? `${state.name} · ` : ""}stream-nb`;
  showPill("bad", "No answer");
  byId("lost").hidden = false;
  byId("lost-since").textContent =
    `It has stopped, or cannot be reached.${state ? ` The figures below are from ${moment(state.time)}.` : ""}`;
  byId("verdicts").replaceChildren();
  if (state) showTiles({ ...state, rate: null });
  document.body.classList.add("lost");
}

function showPill(tone, text) {
  const pill = Object.assign(byId("pill"), { className: `pill ${tone}` });
  if (pill.textContent !== text) pill.textContent = text;
}

function showVerdicts({ verdicts, recent }) {
  byId("verdicts").replaceChildren(...verdicts.map(([question, { tone, answer, detail, since, over }], place) => {
    const times = [
      since && (tone === "bad" || tone === "warn") && `Since ${moment(since)}.`,
      over && over.answer !== answer && `“${over.answer}” is over: it lasted from ${moment(over.began)} to ${moment(over.ended)}.`,
      since && !place && recent.last_time && `Last label at ${moment(recent.last_time)}.`,
    ];
    return element("div", `card verdict ${tone}`,
      element("p", "", question), element("strong", "", answer), element("p", "", detail),
      element("p", "when", times.filter(Boolean).join(" ")));
  }));
}

function showTiles(state) {
  const { baseline, service, recent } = state;
  const tiles = service ? [
    ["Throughput", whole(state.rate), "events a second"],
    ["Recent accuracy", percent(state.recent_accuracy), `${percent(state.accuracy)} since the start`],
    ["Recent log loss", fixed(recent.log_loss), `${fixed(recent.prior_loss)} for the prior`],
  ] : [
    ["Predictions", whole(state.predictions), `${whole(state.evaluated)} met a label`],
    ["Accuracy", percent(state.accuracy), `${percent(baseline.accuracy)} for the prior`],
    ["Log loss", fixed(state.log_loss), `${fixed(baseline.log_loss)} for the prior`],
  ];
  const span = service ? " since the start" : "";
  tiles.push(
    [`ROC AUC${span}`, fixed(state.roc_auc), "0.500 for the prior"],
    [`Brier score${span}`, fixed(state.brier), `${fixed(baseline.brier)} for the prior`],
    ["Implied accuracy", percent(state.expected_accuracy), "from the scores alone"],
  );
  byId("tiles").replaceChildren(...tiles.map(tile));
}

// Ranks the features by `key`, with bars that are full at `least` or the largest value.
function showRanking(key, features, least, threshold) {
  const alarmed = (feature) => Boolean(threshold && feature.drifting);
  const ranked = features.toSorted((a, b) => alarmed(b) - alarmed(a) || b[key] - a[key]);
  const most = Math.max(least, ...features.map((feature) => feature[key]));
  const along = (value) => `${(100 * value) / most}%`;
  showRows(key, ranked, (some) => some.map((feature) => {
    const track = element("div", "track", element("div", "fill"));
    track.firstChild.style.width = along(feature[key]);
    if (threshold) track.appendChild(element("div", "mark")).style.left = along(threshold);
    const name = element("span", "name", feature.name);
    if (threshold && feature.growing) name.append(element("small", "", "grows"));
    return element("div", alarmed(feature) ? "rank bad" : "rank", name, track, element("span", "", fixed(feature[key], 2)));
  }));
}

function showConfusion({ classes, confusion, evaluated, threshold, positive_class }) {
  byId("confusion-at").textContent = threshold == null
    ? "the likeliest class is predicted"
    : `“${positive_class ?? "positive"}” is predicted from a score of ${threshold}`;
  if (positive_class && threshold == null) byId("confusion-at").append(": a threshold of 0.5");
  if (!evaluated || classes.length > MATRIX_CLASSES) {
    const mistakes = confusion.flatMap((row, i) => row.flatMap((n, j) => (n && i !== j ? [[n, i, j]] : [])));
    const rows = mistakes.sort((a, b) => b[0] - a[0]).slice(0, 200).map(([n, i, j]) => [`${classes[i].name} → ${classes[j].name}`, whole(n)]);
    showTable("confusion", ["Commonest mistakes: actual → predicted", "Events"], rows, evaluated ? "No mistakes" : "Waiting for labels");
    return;
  }
  // Long or many names head the columns by their numbers.
  const numbered = classes.reduce((length, { name }) => length + name.length, 0) > 30;
  const header = ["Actual ↓  predicted →", ...classes.map(({ name }, j) => (numbered ? `${j + 1}` : name))];
  showRows("confusion", [confusion], () => table(header, confusion.map((counts, i) => {
    const row = tableRow("td", [numbered ? `${i + 1}. ${classes[i].name}` : classes[i].name, ...counts.map(whole)]);
    counts.forEach((n, j) => {
      row.children[j + 1].style.background = `color-mix(in srgb, var(--accent) ${(40 * n) / (classes[i].labels || 1)}%, transparent)`;
    });
    return row;
  })));
}

function showTables({ classes, alarms, evaluated, service, segments, label_outcomes }) {
  const perClass = classes.map((c) => [c.name, whole(c.labels), percent(c.precision), percent(c.recall), fixed(c.f1)]);
  showTable("classes", ["Class", "Labels", "Precision", "Recall", "F1"], evaluated ? perClass : [], "Waiting for labels", MATRIX_CLASSES);
  const log = alarms.toSorted((a, b) => b.time - a.time).map((alarm) =>
    [alarmName(alarm), ...(service ? [moment(alarm.time), alarm.open ? "open" : "over"] : [whole(alarm.event)])]);
  showTable("alarms", ["What changed", ...(service ? ["Began", "Now"] : ["At event"])], log, "None", 12);
  const parts = Object.entries(segments).flatMap(([field, values]) => Object.entries(values)
    .sort((a, b) => b[1].evaluated - a[1].evaluated)
    .map(([value, s]) => [`${field}: ${value}`, whole(s.evaluated), fixed(s.log_loss), fixed(s.baseline_log_loss), fixed(s.roc_auc)]));
  showTable("segments", ["Segment", "Labels", "Log loss", "Prior’s", "AUC"], parts);
  const outcomes = Object.entries(OUTCOMES).filter(([name]) => label_outcomes[name]);
  showTable("outcomes", ["Outcome", "Count"], outcomes.map(([name, words]) => [words, whole(label_outcomes[name])]));
  const kept = (service?.history ?? []).toReversed().map((k) =>
    [k.cause ? `${k.id}, before ${k.cause}` : k.id, moment(k.time), whole(k.examples), fixed(k.log_loss)]);
  showTable("history", ["Id", "Taken", "Examples", "Log loss"], kept, service?.history_failing && "None is known", 5);
  byId("history-failing").hidden = !service?.history_failing;
}

function showCampaign({ campaign }) {
  const groups = Object.entries(GROUPS).filter(([name]) => campaign[name]?.flagged);
  const rows = groups.map(([name, words]) => [words, whole(campaign[name].flagged), percent(campaign[name].rate)]);
  showTable("campaign", ["Group", "Flagged", "Came true"], rows);
  const { holdout, treated } = campaign;
  byId("campaign-worth").textContent = holdout?.flagged && treated?.flagged
    ? `Of 100 who were contacted, ${fixed(100 * Math.abs(holdout.rate - treated.rate), 1)} `
      + `${holdout.rate >= treated.rate ? "fewer" : "more"} came true than of 100 who were held out.`
    : "";
}
