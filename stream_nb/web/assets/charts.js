// The Plotly charts.

const PALETTE = ["#4c74f0", "#f0883e", "#1fae86", "#c45fd6", "#e5536b", "#27b0d4", "#b5a021", "#8792ab"];
const LABEL_PIXELS = 165;
const classColor = (place) => PALETTE[place % PALETTE.length];

function draw(node, traces, { xaxis, yaxis, ...layout }, whenEmpty) {
  if (!traces.length) {
    Plotly.purge(node);
    node.replaceChildren(empty(whenEmpty));
    return;
  }
  node.querySelector(".empty")?.remove();
  const axis = { gridcolor: color("line"), zeroline: false, fixedrange: true, automargin: true };
  const base = {
    margin: { l: 8, r: 8, t: 6, b: 8 },
    paper_bgcolor: "transparent",
    plot_bgcolor: "transparent",
    font: { family: color("font"), size: 11, color: color("muted") },
    hoverlabel: { bgcolor: color("card"), bordercolor: color("line"), font: { color: color("text") } },
    showlegend: false,
    xaxis: { ...axis, ...xaxis },
    yaxis: { ...axis, ticklabelstandoff: 4, ...yaxis },
  };
  Plotly.react(node, traces, { ...base, ...layout }, { displayModeBar: false, responsive: true });
}

// Plotly draws dates as UTC, so local time is passed off as that.
const localTime = (seconds) => 1000 * seconds - 60000 * new Date(1000 * seconds).getTimezoneOffset();
const timeAxis = (node) =>
  ({ type: "date", tickformat: "%H:%M:%S", showgrid: false, nticks: Math.max(2, Math.floor(node.clientWidth / 80)), tickangle: 0 });

function lineThrough(points, extra) {
  if (!points.some(([, y]) => y != null)) return [];
  return [{
    x: points.map(([x]) => x),
    y: points.map(([, y]) => y),
    mode: points.length > 1 ? "lines" : "markers",
    line: { color: color("accent"), width: 2.2 },
    ...extra,
  }];
}

// Alarms that are close together share one label, which has room to their right, or at the end their left.
function alarmMarks(alarms, first, last, width) {
  const room = ((last - first) * LABEL_PIXELS) / Math.max(width - 60, LABEL_PIXELS);
  const groups = [];
  for (const alarm of alarms.toSorted((a, b) => a.x - b.x)) {
    const x = Math.min(alarm.x, last - room);
    if (groups.length && x - groups.at(-1).x < room) groups.at(-1).alarms.push(alarm);
    else groups.push({ x, alarms: [alarm] });
  }
  const tone = (alarm) => color(alarm.kind === "feature" ? "bad" : "warn");
  const shapes = alarms.map((alarm) => ({
    type: "line", x0: alarm.x, x1: alarm.x, yref: "paper", y0: 0, y1: 1, layer: "below",
    opacity: alarms.length > 20 ? 0.3 : 0.9, line: { color: tone(alarm), width: 1.2, dash: "dot" },
  }));
  const annotations = groups.map(({ x, alarms: own }) => {
    own.sort((a, b) => (b.kind === "feature") - (a.kind === "feature"));
    const [name, ...others] = new Set(own.map(alarmName));
    const atEnd = x >= last - room;
    return {
      x: atEnd ? last : x, xanchor: atEnd ? "right" : "left", yref: "paper", y: 1, yanchor: "bottom", showarrow: false,
      text: plain(name, 16) + (others.length ? ` +${others.length}` : ""),
      hovertext: [name, ...others].map((each) => plain(each)).join("<br>"),
      font: { color: tone(own[0]), size: 12, weight: 700 },
    };
  });
  return { shapes, annotations };
}

function drawAccuracy(state) {
  const live = Boolean(state.service);
  const points = live ? state.history.map(([at, , value]) => [localTime(at), value]) : state.curve;
  const [first, last] = [live ? points[0]?.[0] : 0, points.at(-1)?.[0]];
  const alarms = state.alarms
    .map((alarm) => ({ ...alarm, x: live ? localTime(alarm.time) : alarm.event }))
    .filter((alarm) => alarm.x >= first)
    .map((alarm) => ({ ...alarm, x: Math.min(alarm.x, last) }));
  const { shapes, annotations } = alarmMarks(alarms, first, last, byId("accuracy").clientWidth);
  const traces = lineThrough(points, { hovertemplate: "%{y:.1%}<extra></extra>" });
  const prior = state.baseline.accuracy;
  if (traces.length) {
    const line = { color: color("muted"), width: 1, dash: "dash" };
    traces.push({ x: [first, last], y: [prior, prior], mode: "lines", line, hoverinfo: "skip" });
    annotations.push({
      xref: "paper", x: 0, xanchor: "left", y: prior, yanchor: "top", showarrow: false,
      text: "always the commonest class",
    });
  }
  draw(byId("accuracy"), traces, {
    margin: { l: 8, r: 8, t: 22, b: 8 },
    xaxis: live ? timeAxis(byId("accuracy")) : { showgrid: false, title: { text: "event", standoff: 4 } },
    yaxis: { tickformat: ".1~%", nticks: 7 },
    hovermode: "x",
    shapes,
    annotations,
  }, "Waiting for labels");
}

function drawThroughput(state) {
  byId("throughput").closest(".card").hidden = !state.service;
  const points = state.history.map(([at, rate]) => [localTime(at), rate]);
  const extra = { fill: "tozeroy", fillcolor: "#4c74f022", hovertemplate: "%{y:,.0f}<extra></extra>" };
  draw(byId("throughput"), points.length > 1 ? lineThrough(points, extra) : [], {
    xaxis: timeAxis(byId("throughput")),
    yaxis: { rangemode: "tozero", nticks: 5 },
    hovermode: "x",
  }, "Just started");
}

function drawCalibration({ calibration, positive_class }) {
  byId("calibration-of").textContent = positive_class ? `of “${positive_class}”` : "of all scores";
  const most = Math.max(...calibration.map((band) => band.scores));
  const top = Math.max(...calibration.flatMap((band) => [band.predicted, band.observed]));
  const ideal = {
    x: [0, top], y: [0, top], mode: "lines", hoverinfo: "skip",
    line: { color: color("muted"), width: 1, dash: "dash" },
  };
  const [bands] = lineThrough(calibration.map((band) => [band.predicted, band.observed]), {
    mode: "lines+markers",
    marker: { size: calibration.map((band) => 5 + 7 * Math.sqrt(band.scores / most)), opacity: 1 },
    customdata: calibration.map((band) => band.scores),
    hovertemplate: "%{customdata:,} scores near %{x:.1%}<br>observed %{y:.1%}<extra></extra>",
  });
  draw(byId("calibration"), bands ? [ideal, bands] : [], {
    xaxis: { tickformat: ".0%", nticks: 7, title: { text: "predicted", standoff: 4 } },
    yaxis: { tickformat: ".0%", title: { text: "observed", standoff: 6 } },
  }, "Waiting for labels");
}

// Each bell is drawn to the same height: one narrow class would flatten the others.
function bell({ mean, variance }, place, name) {
  const deviation = Math.sqrt(variance);
  const steps = Array.from({ length: 61 }, (_, step) => (step - 30) / 9);
  return {
    x: steps.map((z) => mean + z * deviation),
    y: steps.map((z) => Math.exp((-z * z) / 2)),
    mode: "lines", fill: "tozeroy", fillcolor: `${classColor(place)}26`,
    line: { color: classColor(place), width: 2 },
    hovertext: `${plain(name)}: ${+mean.toPrecision(6)} ± ${+deviation.toPrecision(3)}`,
    hoverinfo: "text",
  };
}

function bars({ values, shares }, place, name) {
  return {
    type: "bar", y: shares[place], marker: { color: classColor(place), cornerradius: 2 },
    hovertext: values.map((v, at) => `${plain(v)} in ${plain(name)}: ${percent(shares[place][at])}`),
    hoverinfo: "text",
  };
}

// `classes` holds [place, name] for each class to draw.
function drawDistribution(node, feature, classes) {
  if (feature.kind === "numeric") {
    const known = classes.filter(([place]) => feature.spreads[place]);
    const traces = known.map(([place, name]) => bell(feature.spreads[place], place, name));
    draw(node, traces, { xaxis: { showgrid: false }, yaxis: { visible: false } }, "Nothing yet");
    return;
  }
  const { values } = feature;
  draw(node, values.length ? classes.map(([place, name]) => bars(feature, place, name)) : [], {
    xaxis: {
      tickvals: values.map((_, at) => at),
      ticktext: values.map((value) => plain(value, 14)),
      autotickangles: [0, -40],
      ticklabeloverflow: "allow",
      showgrid: false,
    },
    yaxis: { tickformat: ".1~%", nticks: 4 },
    bargap: 0.3,
  }, "Nothing yet");
}
