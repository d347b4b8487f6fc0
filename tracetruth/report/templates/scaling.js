// Scaling curves: one finding's, at the scale that its card is for; or the ranking of all, with a control for the scale.

const MOST_CHARTS = 6, MOST_RIVALS = 4, LEAST_CHART_WIDTH = 350, CHART_GAP = 16;

widgets.scaling = (host, sweeps, options) => {
  const isSingle = "curve" in options;
  let sweep = sweeps[options.sweep ?? 0];
  const metrics = [...new Set(sweep.curves.map((curve) => curve.metric))];
  let metric = sweep.curves[options.curve ?? 0].metric;
  let drawnWidth;
  const slider = element("input", { type: "range", min: 0, oninput: draw });
  const scale = element("b");
  const charts = element("div", { className: isSingle ? "charts single" : "charts" });
  const ranking = element("div", { className: "wide" });

  function along(chosen) {
    sweep = chosen;
    slider.max = sweep.scales.length - 1;
    slider.value = sweep.target;
    draw();
  }

  function words(curve, target) {
    const [value, low, high, share] = curve.outlook[target], shown = (each) => amount(each, curve.unit);
    return { value: shown(value), interval: `${shown(low)} to ${shown(high)}`, share: `${(100 * share).toFixed(1)}%` };
  }

  function formula(curve) {
    return element("span", {}, element("code", {}, curve.formula), curve.unit && ` (in ${curve.unit})`);
  }

  function chart(curve, target, rivals, size) {
    const { value, interval, share } = words(curve, target);
    return element(
      "div",
      { className: "chart" },
      element("p", { title: curve.callpath.join(" / ") }, element("b", {}, curve.callpath.slice(-2).join(" / "))),
      element("p", {}, `At ${sweep.parameter} = ${sweep.scales[target]}: ${value} (90% interval ${interval}), ${share} of all`),
      scalingChart(sweep, curve, target, rivals, size),
      isSingle ? element("p", {}, formula(curve)) : "",
    );
  }

  function table(ranked, target) {
    const headings = ["Call path", "", "Share", "Predicted", "90% interval", "Formula"];
    const rows = ranked.map((curve) => {
      const { value, interval, share } = words(curve, target);
      const doubts = curve.warnings.length ? element("div", { className: "status" }, curve.warnings.join("; ")) : "";
      const model = element("div", {}, formula(curve), doubts);
      return tableRow("td", [curve.callpath.join(" / "), bar(0, curve.outlook[target][3]), share, value, interval, model], [2, 3, 4], headings);
    });
    const head = tableRow("th", headings, [2, 3, 4]);
    return element("table", { className: "stacks" }, element("thead", {}, head), element("tbody", {}, ...rows));
  }

  function draw() {
    const target = slider.valueAsNumber;
    // Charts are drawn at the size that they are shown in, so that their text keeps its own.
    drawnWidth = host.clientWidth;
    const columns = Math.max(Math.floor((drawnWidth + CHART_GAP) / (LEAST_CHART_WIDTH + CHART_GAP)), 1);
    const ranked = sweep.curves.filter((curve) => curve.metric === metric).sort((a, b) => b.outlook[target][0] - a.outlook[target][0]);
    scale.textContent = slider.ariaValueText = `${sweep.parameter} = ${sweep.scales[target]}`;
    if (isSingle) {
      const curve = sweep.curves[options.curve];
      const rivals = curve.switches.length ? [] : ranked.filter((each) => each !== curve && each.outlook[target][0] > 0).slice(0, MOST_RIVALS);
      charts.replaceChildren(chart(curve, target, rivals, [Math.min(drawnWidth, 820), 300]));
    } else {
      const costly = ranked.filter((curve) => curve.measured.some(([, value]) => value));
      charts.replaceChildren(...costly.slice(0, MOST_CHARTS).map((curve) => chart(curve, target, [], [(drawnWidth + CHART_GAP) / columns - CHART_GAP, 210])));
      ranking.replaceChildren(table(ranked, target));
    }
  }

  const controls = element("div", { className: "controls" }, element("label", {}, "Target scale", slider, scale));
  if (!isSingle && sweeps.length > 1) {
    controls.prepend(choice("Along", sweeps.map((each) => each.parameter), (index) => along(sweeps[index])));
  }
  if (!isSingle && metrics.length > 1) controls.prepend(choice("Metric", metrics, (index) => ((metric = metrics[index]), draw())));
  host.append(isSingle ? "" : controls, charts, ranking);
  along(sweep);
  new ResizeObserver(() => host.clientWidth !== drawnWidth && requestAnimationFrame(draw)).observe(host);
};

// One model's chart, up to the target scale. A curve's outlook has the prediction, its interval and its share.

function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

function clipped(name, letters) {
  return name.length > letters ? `${name.slice(0, letters - 1)}\u2026` : name;
}

// Where values go between two coordinates, and the values to label. A wide, positive range is logarithmic.
function valueAxis(values, start, end) {
  let [least, most] = [Math.min(...values), Math.max(...values)];
  if (least > 0 && most > 20 * least) return logAxis(10 ** Math.floor(Math.log10(least)), most * 1.3, 10, start, end);
  [least, most] = [Math.min(least, 0), Math.max(most * 1.1, 0)];
  if (least === most) most = 1;
  const step = roundStep((most - least) / 5), ticks = [];
  for (let count = Math.ceil(least / step); count * step <= most; count++) ticks.push(count * step);
  return { at: (value) => start + ((value - least) / (most - least)) * (end - start), ticks };
}

function logAxis(least, most, base, start, end) {
  const log = (value) => Math.log(Math.max(value, least / 1e3)) / Math.log(base);
  const stride = Math.ceil((log(most) - log(least)) / Math.min(6, Math.abs(end - start) / 40)), ticks = [];
  for (let power = Math.ceil(log(least) - 1e-9); power <= log(most); power += stride) ticks.push(base ** power);
  return { at: (value) => start + ((log(value) - log(least)) / (log(most) - log(least))) * (end - start), ticks };
}

function scalingChart(sweep, curve, target, rivals, [width, height]) {
  const [left, right, top, bottom] = [62, width - (rivals.length ? Math.min(130, width / 3.5) : 22), 6, height - 34];
  const scales = sweep.scales.slice(0, target + 1);
  const ahead = (each, column) => scales.map((scale, at) => [scale, each.outlook[at][column]]);
  const points = [...curve.measured, ...ahead(curve, 0)], xs = points.map(([scale]) => scale);
  const x = logAxis(Math.min(...xs) / 1.2, Math.max(...xs) * 1.2, 2, left, right);
  const [value, , high] = curve.outlook[target];
  // A very wide interval is cut off, or it would flatten the rest.
  const reach = [Math.min(high, 10 * Math.abs(value)), ...rivals.map((each) => each.outlook[target][0])];
  const y = valueAxis([...points.map(([, each]) => each), ...reach.filter((each) => each > value)], bottom, top);
  const place = (line) => line.map(([scale, each]) => `${x.at(scale).toFixed(1)},${Math.max(Math.min(y.at(each), 1e5), -1e5).toFixed(1)}`).join(" ");
  const line = (along, stroke, more = {}, ...children) => shape("polyline", { points: place(along), fill: "none", stroke, "stroke-width": 1.8, ...more }, ...children);
  const text = (x, y, anchor, words) => shape("text", { x, y, "text-anchor": anchor, fill: "#1c2530" }, words);
  const plot = shape(
    "svg",
    { x: left, y: top, width: right - left, height: bottom - top, viewBox: `${left} ${top} ${right - left} ${bottom - top}` },
    ...y.ticks.map((tick) => shape("path", { d: `M${left} ${y.at(tick)}H${right}`, stroke: "#e6eaee" })),
    ...curve.switches.map(([from, to]) => shape("path", { d: `M${x.at(from)} ${top}H${x.at(to)}V${bottom}H${x.at(from)}`, fill: "#e69f0050" })),
    shape("polygon", { points: place([...ahead(curve, 1), ...ahead(curve, 2).reverse()]), fill: "#0072b230" }),
    ...rivals.map((each) => line([...each.pieces.flat(), ...ahead(each, 0)], "#aab1b9", {}, shape("title", {}, each.callpath.join(" / ")))),
    ...curve.pieces.map((piece) => line(piece, "#0072b2")),
    line(ahead(curve, 0), "#0072b2", { "stroke-dasharray": "5 4" }),
    ...curve.measured.map(([scale, each]) => shape("circle", { cx: x.at(scale), cy: y.at(each), r: 2.2, fill: "#1c2530" })),
    shape("circle", { cx: x.at(scales[target]), cy: y.at(value), r: 4.5, fill: "#d55e00" }),
  );
  // The rivals come costliest first, so each name goes below the one before.
  let free = top;
  const names = rivals.map((each) => {
    free = Math.max(free, Math.min(y.at(each.outlook[target][0]), bottom - 12) - 8) + 12;
    return text(right - 6, free, "start", clipped(each.callpath.at(-1), Math.floor((width - right) / 6)));
  });
  return shape(
    "svg",
    { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": `Scaling of ${curve.callpath.at(-1)}` },
    plot,
    ...names,
    shape("path", { d: `M${left} ${top}V${bottom}H${right}`, stroke: "#1c2530", fill: "none" }),
    ...y.ticks.map((tick) => text(left - 5, y.at(tick) + 4, "end", amount(tick, curve.unit))),
    ...x.ticks.map((tick) => text(x.at(tick), bottom + 14, "middle", tick < 1e7 ? String(tick) : tick.toExponential(1))),
    text((left + right) / 2, bottom + 29, "middle", sweep.others ? `${sweep.parameter}, at ${sweep.others}` : sweep.parameter),
  );
}
