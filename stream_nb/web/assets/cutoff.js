// What a campaign would reach at each threshold, by the predictions that have met their labels.

const cutoff = { state: null, chosen: null };

function atThreshold([flagged, caught], threshold) {
  const at = Math.round(1000 * threshold);
  const precision = flagged[at] ? caught[at] / flagged[at] : null;
  return {
    flagged: flagged[at],
    caught: caught[at],
    share: flagged[at] / flagged[0],
    recall: caught[0] ? caught[at] / caught[0] : null,
    precision,
    lift: caught[0] && flagged[at] ? (precision * flagged[0]) / caught[0] : null,
  };
}

function showCutoff(state) {
  const { cutoffs, positive_class, thresholds } = (cutoff.state = state);
  byId("cutoff").hidden = !cutoffs?.[0][0];
  if (byId("cutoff").hidden) return;
  const threshold = cutoff.chosen ?? state.threshold ?? 0.5;
  for (const input of [byId("threshold"), byId("slider")]) {
    if (input !== document.activeElement) input.value = threshold;
  }
  byId("cutoff-of").textContent = `for “${positive_class}”, on ${whole(cutoffs[0][0])} labels`;
  const found = atThreshold(cutoffs, threshold);
  const tiles = [
    ["Flagged", whole(found.flagged), `${percent(found.share)} of all`],
    ["Caught", whole(found.caught), `${percent(found.recall)} of the ${whole(cutoffs[1][0])} true cases`],
    ["Precision", percent(found.precision), "of the flagged came true"],
    ["Lift", found.lift == null ? NONE : `${fixed(found.lift, 2)}×`, "against picking at random"],
  ].map(tile);
  const shown = byId("cutoff-tiles");
  if (shown.textContent !== tiles.map((each) => each.textContent).join("")) shown.replaceChildren(...tiles);
  const rows = thresholds.filter((t) => t.threshold >= 0.1 || t.flagged < 0.5).map((t) =>
    [fixed(t.threshold, 2), percent(t.flagged), percent(t.recall), percent(t.precision), fixed(t.lift, 2)]);
  showTable("cutoff-table", ["From", "Flagged", "Caught", "Precision", "Lift"], rows, "No score reaches 0.01", 7);
  drawCutoffs(cutoffs, threshold);
}

function drawCutoffs(cutoffs, threshold) {
  const x = Array.from({ length: 101 }, (_, step) => step / 100);
  const points = x.map((each) => atThreshold(cutoffs, each));
  const traces = [["share", "flagged"], ["recall", "caught"], ["precision", "precision"]].map(([key, name], place) => ({
    x, y: points.map((point) => point[key]), name, mode: "lines",
    line: { color: classColor(place), width: 2 }, hovertemplate: "%{y:.1%}",
  }));
  draw(byId("cutoff-chart"), traces, {
    showlegend: true,
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom" },
    xaxis: { showgrid: false, title: { text: "threshold", standoff: 4 } },
    yaxis: { tickformat: ".0%", range: [0, 1.03] },
    hovermode: "x",
    shapes: [{ type: "line", x0: threshold, x1: threshold, yref: "paper", y0: 0, y1: 1, line: { color: color("text"), width: 1 } }],
  });
}

byId("threshold").oninput = byId("slider").oninput = ({ target }) => {
  if (!Number.isNaN(target.valueAsNumber)) cutoff.chosen = Math.min(1, Math.max(0, target.valueAsNumber));
  showCutoff(cutoff.state);
};
