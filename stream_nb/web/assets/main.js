// Draws a report once, or polls the service and draws what it sends.

const POLL_MS = 1000;
const REDRAW_MS = 5000; // of the distributions, which are many charts and change slowly
const AT_FIRST = 12; // features whose distributions are drawn
const page = { state: null, limit: AT_FIRST, toggled: new Set(), cards: new Map(), redrawAt: 0 };

function show(state) {
  page.state = state;
  showHeader(state);
  showVerdicts(state);
  showTiles(state);
  showRanking("drift", state.features, 0.5, state.drift_threshold);
  showRanking("influence", state.features, 0.01);
  showTables(state);
  showCampaign(state);
  showConfusion(state);
  showCutoff(state);
  drawAccuracy(state);
  drawThroughput(state);
  drawCalibration(state);
  const names = JSON.stringify(state.features.map((feature) => [feature.name, feature.kind]));
  if (names !== page.names) {
    page.cards.forEach((card) => Plotly.purge(card.lastChild));
    byId("distributions").replaceChildren();
    Object.assign(page, { names, cards: new Map(), redrawAt: 0 });
  }
  if (Date.now() > page.redrawAt) showDistributions();
}

const isDrawn = (place, name) => place < PALETTE.length !== page.toggled.has(name);

function showLegend(names) {
  const legend = byId("legend");
  if (legend.dataset.names !== JSON.stringify(names)) {
    legend.dataset.names = JSON.stringify(names);
    legend.replaceChildren(...names.map((name, place) => {
      const button = element("button", "", name);
      button.style.setProperty("--tone", classColor(place));
      button.onclick = () => {
        if (!page.toggled.delete(name)) page.toggled.add(name);
        showDistributions();
      };
      return button;
    }));
  }
  names.forEach((name, place) => legend.children[place].setAttribute("aria-pressed", isDrawn(place, name)));
}

// The most influential features are drawn, in the config's order, so that they keep their places.
function showDistributions() {
  const { features, drawn_classes } = page.state;
  page.redrawAt = Date.now() + (drawn_classes.length ? REDRAW_MS : 0);
  showLegend(drawn_classes);
  const wanted = byId("filter").value.toLowerCase();
  const found = features.filter((feature) => feature.name.toLowerCase().includes(wanted));
  const top = new Set(found.toSorted((a, b) => b.influence - a.influence).slice(0, page.limit));
  Object.assign(byId("no-match"), { hidden: found.length > 0, textContent: `No feature has “${wanted}” in its name.` });
  byId("more").hidden = found.length <= page.limit;
  const classes = [...drawn_classes.entries()].filter(([place, name]) => isDrawn(place, name));
  features.forEach((feature, place) => {
    if (top.has(feature) && !page.cards.has(feature.name)) {
      const title = element("h3", "", feature.name, " ", element("small", "", feature.kind === "text" ? "words that tell the classes apart" : feature.kind));
      const card = element("div", "", title, element("div", "chart low"));
      card.style.order = place;
      page.cards.set(feature.name, byId("distributions").appendChild(card));
    }
    const card = page.cards.get(feature.name);
    if (card) card.hidden = !top.has(feature);
  });
  for (const feature of top) drawDistribution(page.cards.get(feature.name).lastChild, feature, classes);
}

async function poll() {
  try {
    const request = fetch("state.json", { signal: AbortSignal.timeout(5 * POLL_MS) });
    const state = await request.then((reply) => reply.json()).catch(() => null);
    if (!state) showLost(page.state);
    else if (document.hidden && page.state) showHeader(state); // the tab's title can still be seen
    else if (state.time !== page.state?.time || !byId("lost").hidden) show(state);
  } finally {
    setTimeout(poll, document.hidden ? 5 * POLL_MS : POLL_MS);
  }
}

byId("filter").oninput = showDistributions;
byId("more").onclick = () => {
  page.limit += AT_FIRST;
  showDistributions();
};
matchMedia("(prefers-color-scheme: dark)").onchange = onresize = () => {
  page.redrawAt = 0;
  if (page.state && byId("lost").hidden) show(page.state);
};
if (byId("state")) show(JSON.parse(byId("state").textContent));
else poll();
