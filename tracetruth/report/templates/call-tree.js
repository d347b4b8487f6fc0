// The call tree. Nodes come depth first, so a node's callees are the deeper ones that follow it.

// A node starts open if its callees hold this share of the whole.
const LEAST_OPEN_SHARE = 0.03;

widgets.tree = (host, { names, signatures, depths, locations, metrics }) => {
  const body = element("tbody");
  const headings = ["Region", "", "Share", "With callees", "Itself", "Largest / mean", "Largest on"];
  let metric, whole, open, showsSignatures = false;

  function choose(index) {
    metric = metrics[index];
    whole = metric.inclusive.reduce((sum, value, node) => sum + (depths[node] ? 0 : Math.abs(value)), 0) || 1;
    open = names.map((_, node) => Math.abs(metric.inclusive[node] - metric.exclusive[node]) >= LEAST_OPEN_SHARE * whole);
    draw();
  }

  function nameCell(node) {
    const fold = element("button", { className: "fold", ariaLabel: "Callees", ariaExpanded: open[node] }, open[node] ? "\u25be" : "\u25b8");
    fold.onclick = () => {
      open[node] = !open[node];
      draw();
      body.querySelector(`[data-node="${node}"]`).focus();
    };
    fold.dataset.node = node;
    fold.style.visibility = depths[node + 1] > depths[node] ? "visible" : "hidden";
    const title = signatures[node] ?? "", style = `--depth: ${Math.min(depths[node], 24)}`;
    return element("div", { className: "node", title, style }, fold, (showsSignatures && title) || names[node]);
  }

  function row(node) {
    const [inclusive, exclusive, largest] = [metric.inclusive[node], metric.exclusive[node], metric.largest[node]];
    const isSpread = inclusive > 0 && locations.length > 1;
    const cells = [
      nameCell(node),
      bar(inclusive / whole, exclusive / whole),
      `${((100 * inclusive) / whole).toFixed(1)}%`,
      amount(inclusive, metric.unit),
      amount(exclusive, metric.unit),
      isSpread ? (largest / inclusive).toFixed(2) : "",
      isSpread ? locations[metric.largestAt[node]] : "",
    ];
    return tableRow("td", cells, [2, 3, 4, 5, 6]);
  }

  function draw() {
    let closedAt = Infinity;
    const visible = [...names.keys()].filter((node) => {
      if (depths[node] > closedAt) return false;
      closedAt = open[node] ? Infinity : depths[node];
      return true;
    });
    body.replaceChildren(...visible.map(row));
  }

  const table = element("table", {}, element("thead", {}, tableRow("th", headings, [2, 3, 4, 5, 6])), body);
  const openAll = element("button", { onclick: () => (open.fill(true), draw()) }, "Open all");
  const controls = element("div", { className: "controls" }, choice("Metric", metrics.map((each) => each.name), choose), openAll);
  if (Object.keys(signatures).length) controls.append(toggle("signatures", "signatures", false, (on) => ((showsSignatures = on), draw())));
  host.append(controls, element("div", { className: "wide" }, table));
  choose(0);
};
