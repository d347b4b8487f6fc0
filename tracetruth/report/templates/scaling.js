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
