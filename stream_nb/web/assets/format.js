"use strict";
// Numbers as text, and elements. Users' text enters the page only as text nodes or through `plain`.

const NONE = "–";
const whole = (n) => (n == null ? NONE : Math.round(n).toLocaleString("en-US"));
const percent = (n) => (n == null ? NONE : `${(100 * n).toFixed(1)}%`);
const fixed = (n, digits = 3) => (n == null ? NONE : n.toFixed(digits));
const clock = (seconds) => new Date(1000 * seconds).toLocaleTimeString("en-GB");
const color = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`).trim();
const byId = (id) => document.getElementById(id);

// A time of day, with the date unless it is today.
function moment(seconds) {
  const date = new Date(1000 * seconds);
  const day = date.toLocaleDateString("en-GB", { day: "numeric", month: "short" });
  return date.toDateString() === new Date().toDateString() ? clock(seconds) : `${day}, ${clock(seconds)}`;
}

// Plotly reads a few HTML tags in its labels, links among them. Long names often differ at the end.
function plain(text, limit = 120) {
  const letters = [...text];
  const ends = [letters.slice(0, limit / 2 - 1), letters.slice(-limit / 2)];
  const short = letters.length > limit ? ends.map((end) => end.join("")).join("…") : text;
  return short.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
}

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

const empty = (text) => element("p", "empty", text);

const tableRow = (tag, cells) => element("tr", "", ...cells.map((c) => element(tag, "", c)));
const table = (header, rows) => element("table", "", tableRow("th", header), ...rows);

// Shows the first few items, and a button for the rest. The button stays, and so keeps the focus.
function showRows(id, items, render, few = 8) {
  const node = byId(id);
  if (!node.firstChild) {
    const button = element("button", "more");
    button.onclick = () => {
      node.classList.toggle("all");
      node.redraw();
    };
    node.append(element("div", "scroll"), button);
  }
  const [body, button] = node.children;
  node.redraw = () => {
    const all = node.classList.contains("all");
    body.replaceChildren(...[render(all ? items : items.slice(0, few))].flat());
    button.hidden = items.length <= few;
    button.textContent = all ? "Show fewer" : `Show all ${whole(items.length)}`;
    button.setAttribute("aria-expanded", all);
  };
  node.redraw();
}

// Without rows it says `whenEmpty`, or else its card is hidden.
function showTable(id, header, rows, whenEmpty, few) {
  byId(id).closest(".card").hidden = !rows.length && !whenEmpty;
  const render = (some) => table(header, some.map((cells) => tableRow("td", cells)));
  showRows(id, rows, rows.length ? render : () => empty(whenEmpty), few);
}

const tile = ([name, value, note]) =>
  element("div", "tile", element("p", "", name), element("strong", "", value), element("p", "", note));

function alarmName({ kind, feature }) {
  const names = { concept: "log loss rose", label: "label mix", prediction: "prediction mix" };
  return names[kind] ?? feature;
}
