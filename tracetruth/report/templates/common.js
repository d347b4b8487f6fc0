"use strict";

// By kind: a function of the host element, the page's data of that kind, and the host's options.
const widgets = {};

// Children that are strings become text nodes, so a user's text is never read as markup.
function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function choice(label, names, onChange, selected = 0) {
  const select = element("select", {}, ...names.map((name) => element("option", {}, name)));
  select.selectedIndex = selected;
  select.onchange = () => onChange(select.selectedIndex);
  return element("label", {}, label, select);
}

function toggle(name, label, checked, onChange) {
  const box = element("input", { type: "checkbox", name, checked, onchange: () => onChange(box.checked) });
  return element("label", {}, box, label);
}

// On a phone a row is a block, in which each cell shows its own heading.
function tableRow(tag, cells, numeric, headings = []) {
  const made = cells.map((cell, at) => element(tag, { className: numeric.includes(at) ? "number" : "" }, cell));
  headings.forEach((heading, at) => (made[at].dataset.label = heading));
  return element("tr", {}, ...made);
}

async function copyCommand(button) {
  const code = button.previousElementSibling;
  // Where the browser refuses, the command is at least selected.
  getSelection().selectAllChildren(code);
  const isCopied = await navigator.clipboard?.writeText(code.textContent).then(() => true, () => false);
  button.textContent = isCopied ? "Copied" : "Selected: press Ctrl+C";
}

// Bars from the left, each over the one before; lengths are shares of the whole.
function bar(...shares) {
  const parts = shares.map((share) => element("i", { style: `width: ${100 * Math.min(Math.abs(share) || 0, 1)}%` }));
  return element("div", { className: "bar" }, ...parts);
}

function timeUnit(seconds) {
  const units = [["s", 1], ["ms", 1e-3], ["\u00b5s", 1e-6]];
  return units.find(([, size]) => Math.abs(seconds) >= size * 0.9995) ?? (seconds ? ["ns", 1e-9] : units[0]);
}

function amount(value, unit = "") {
  const [name, size] = unit === "s" ? timeUnit(value) : [unit, 1];
  const scaled = Number((value / size).toPrecision(3));
  const isExtreme = scaled && (Math.abs(scaled) >= 1e7 || Math.abs(scaled) < 1e-3);
  return `${isExtreme ? scaled.toExponential() : scaled.toLocaleString("en", { maximumFractionDigits: 6 })} ${name}`.trim();
}

// The smallest of 1, 2, 5, 10, 20 and so on that is at least this.
function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return power * [1, 2, 5, 10].find((factor) => factor * power >= least * (1 - 1e-9));
}

addEventListener("DOMContentLoaded", async () => {
  for (const button of document.querySelectorAll(".copy")) {
    Object.assign(button, { ariaLive: "polite", onclick: () => copyCommand(button), onblur: () => (button.textContent = "Copy") });
  }
  const data = {};
  for (const host of document.querySelectorAll("[data-widget]")) {
    const kind = host.dataset.widget;
    data[kind] ??= JSON.parse(document.getElementById(`${kind}-data`).textContent);
    await widgets[kind](host, data[kind], JSON.parse(host.dataset.options));
  }
  // The pictures have moved the sections down.
  if (location.hash) document.getElementById(location.hash.slice(1))?.scrollIntoView();
  document.body.dataset.ready = "yes";
});
