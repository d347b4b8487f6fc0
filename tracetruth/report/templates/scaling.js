// Scaling curves with a control for the target scale: one finding's, or the ranking of all with the costliest drawn.

const MOST_CHARTS = 6, MOST_RIVALS = 4;

widgets.scaling = (host, sweeps, options) => {
  const isSingle = "curve" in options;
  let sweep = sweeps[options.sweep ?? 0];
  const metrics = [...new Set(sweep.curves.map((curve) => curve.metric))];
  let metric = sweep.curves[options.curve ?? 0].metric;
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

  function chart(curve, target, rivals, size) {
    const { value, interval, share } = words(curve, target);
    return element(
      "div",
      { className: "chart" },
      element("p", { title: curve.callpath.join(" / ") }, element("b", {}, curve.callpath.slice(-2).join(" / "))),
      element("p", {}, `${value} (90%: ${interval}), ${share} of all`),
      scalingChart(sweep, curve, target, rivals, size),
      isSingle ? element("p", {}, element("code", {}, curve.formula)) : "",
    );
  }

  function table(ranked, target) {
    const rows = ranked.map((curve) => {
      const { value, interval, share } = words(curve, target);
      const doubts = curve.warnings.length ? element("div", { className: "status" }, curve.warnings.join("; ")) : "";
      const formula = element("div", {}, element("code", {}, curve.formula), doubts);
      return tableRow("td", [curve.callpath.join(" / "), bar(0, curve.outlook[target][3]), share, value, interval, formula], [2, 3, 4]);
    });
    const head = tableRow("th", ["Call path", "", "Share", "Predicted", "90% interval", "Formula"], [2, 3, 4]);
    return element("table", {}, element("thead", {}, head), element("tbody", {}, ...rows));
  }

  function draw() {
    const target = slider.valueAsNumber;
    const ranked = sweep.curves.filter((curve) => curve.metric === metric).sort((a, b) => b.outlook[target][0] - a.outlook[target][0]);
    scale.textContent = slider.ariaValueText = `${sweep.parameter} = ${sweep.scales[target]}`;
    if (isSingle) {
      const curve = sweep.curves[options.curve];
      const rivals = curve.switches.length ? [] : ranked.filter((each) => each !== curve && each.outlook[target][0] > 0).slice(0, MOST_RIVALS);
      charts.replaceChildren(chart(curve, target, rivals, [720, 300]));
    } else {
      const costly = ranked.filter((curve) => curve.measured.some(([, value]) => value));
      charts.replaceChildren(...costly.slice(0, MOST_CHARTS).map((curve) => chart(curve, target, [], [360, 210])));
      ranking.replaceChildren(table(ranked, target));
    }
  }

  const controls = element("div", { className: "controls" }, element("label", {}, "Target scale", slider, scale));
  if (!isSingle && sweeps.length > 1) {
    controls.prepend(choice("Along", sweeps.map((each) => each.parameter), (index) => along(sweeps[index])));
  }
  if (!isSingle && metrics.length > 1) controls.prepend(choice("Metric", metrics, (index) => ((metric = metrics[index]), draw())));
  host.append(controls, charts, ranking);
  along(sweep);
};
