"use strict";
// Numbers as text, and elements. Users' text enters the page only as text nodes or through `plain`.

const NONE = "–";
const whole = (n) => (n == null ? NONE : Math.round(n).toLocaleString("en-US"));
const percent = (n) => (n == null ? NONE : `${(100 * n).toFixed(1)}%`);
const fixed = (n, digits = 3) => (n == null ? NONE : n.toFixed(digits));
const clock = (seconds) => new Date(1000 * seconds).toLocaleTimeString("en-GB");
const color = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`).trim();
const byId = (id) => document.getElementById(id);

// Plotly reads a few HTML tags in its labels, links among them.
function plain(text, limit = 60) {
  const letters = [...text];
  const short = letters.length > limit ? `${letters.slice(0, limit - 1).join("")}…` : text;
  return short.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
}

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

const empty = (text) => element("p", "empty", text);

function table(header, rows) {
  const line = (tag, cells) => element("tr", "", ...cells.map((c) => element(tag, "clip", c)));
  return element("table", "", line("th", header), ...rows.map((cells) => line("td", cells)));
}

function alarmName({ kind, feature }) {
  const names = { concept: "log loss rose", label: "label mix", prediction: "prediction mix" };
  return names[kind] ?? feature;
}
