// The timeline's controls: zooming, moving and pointing.

const HELP = "Drag to zoom, Shift+drag to move, Ctrl+wheel to zoom time, double-click to reset.";
// A shorter drag, in pixels, leaves that direction as it is.
const LEAST_DRAG = 8;
const FEWEST_TICKS = 10;

class Timeline {
  constructor(host, data, options) {
    const [top, bottom] = options.rows ?? [0, data.rows.length];
    const [from, to] = (options.spanNs ?? [0, data.spanNs]).map((time) => time / data.tickNs);
    Object.assign(this, { host, data, home: { from, to, top, bottom }, marked: new Set(options.marked ?? []) });
    this.shown = { waits: true, path: true, messages: false };
    const height = Math.min(Math.max((bottom - top) * 26, 80), 528) + MARGIN.top + MARGIN.bottom;
    this.canvas = element("canvas", { tabIndex: 0, role: "img", ariaLabel: "Timeline", style: `height: ${height}px` });
    this.selection = element("div", { className: "selection", hidden: true });
    this.tooltip = element("div", { className: "tooltip", hidden: true });
    this.status = element("div", { className: "status" });
    const stage = element("div", { className: "stage" }, this.canvas, this.selection, this.tooltip);
    host.append(this.controls(), stage, this.legend(), this.status);
    this.listen();
    this.view = this.clamped(this.home);
    this.paint();
    new ResizeObserver(() => this.canvas.clientWidth !== this.paintedWidth && this.show({})).observe(this.canvas);
  }

  controls() {
    const button = (name, onclick) => element("button", { name, onclick }, name);
    const toggle = (key, label) => {
      const box = element("input", { type: "checkbox", name: key, checked: this.shown[key] });
      box.onchange = () => ((this.shown[key] = box.checked), this.show({}));
      return element("label", {}, box, label);
    };
    return element(
      "div",
      { className: "controls" },
      button("Zoom in", () => this.zoom(0.5)),
      button("Zoom out", () => this.zoom(2)),
      button("Fewer rows", () => this.zoomRows(0.5)),
      button("More rows", () => this.zoomRows(2)),
      button("Whole run", () => this.show({ from: 0, to: this.data.span, top: 0, bottom: this.data.rows.length })),
      button("Reset", () => this.show(this.home)),
      toggle("waits", "waits"),
      toggle("path", "critical path"),
      this.data.send.length ? toggle("messages", "messages") : "",
    );
  }

  legend() {
    const entry = (name, colour, className = "") =>
      element("span", {}, element("i", { className, style: `background: ${colour}` }), name.slice(0, 60));
    const fills = [...this.data.legend, ["waiting", this.data.waiting]].map((each) => entry(...each));
    return element("div", { className: "legend" }, ...fills, entry("critical path", "#000", "line"));
  }

  clamped({ from, to, top, bottom }) {
    const { span, rows } = this.data;
    const length = Math.min(Math.max(to - from, FEWEST_TICKS), span);
    const count = Math.min(Math.max(Math.round(bottom - top), 1), rows.length);
    from = Math.min(Math.max(from, 0), span - length);
    top = Math.min(Math.max(Math.round(top), 0), rows.length - count);
    return { from, to: from + length, top, bottom: top + count };
  }

  show(changes) {
    this.view = this.clamped({ ...this.view, ...changes });
    this.tooltip.hidden = true;
    this.host.ariaBusy = "true";
    this.frame ??= requestAnimationFrame(() => this.paint());
  }

  painter() { return new Painter(this.canvas, this.data, this.view, this.shown, this.marked); }
  duration(ticks) { return amount((ticks * this.data.tickNs) / 1e9, "s"); }

  paint() {
    const { from, to, top, bottom } = this.view, { rows, tickNs } = this.data;
    const hidden = this.painter().paint();
    const messages = hidden ? `Zoom in to see messages: there are ${hidden.toLocaleString("en")} here. ` : "";
    const window = `${this.duration(to - from)} from ${this.duration(from)} on, ${rows[top]} to ${rows[bottom - 1]}`;
    this.status.textContent = `${window}. ${messages}${HELP}`;
    this.host.dataset.view = JSON.stringify({ fromNs: from * tickNs, toNs: to * tickNs, top, bottom });
    this.host.ariaBusy = "false";
    Object.assign(this, { frame: null, paintedWidth: this.canvas.clientWidth });
  }

  zoom(factor, around = (this.view.from + this.view.to) / 2) {
    this.show({ from: around + (this.view.from - around) * factor, to: around + (this.view.to - around) * factor });
  }

  zoomRows(factor) {
    const middle = (this.view.top + this.view.bottom) / 2, half = ((this.view.bottom - this.view.top) * factor) / 2;
    this.show({ top: middle - half, bottom: middle + half });
  }

  // By shares of the view's width and height.
  move(right, down, { from, to, top, bottom } = this.view) {
    const time = right * (to - from), rows = down * (bottom - top);
    this.show({ from: from + time, to: to + time, top: top + rows, bottom: bottom + rows });
  }

  listen() {
    const { canvas } = this;
    canvas.onpointerdown = (event) => {
      if (event.button) return;
      canvas.setPointerCapture(event.pointerId);
      this.drag = { x: event.offsetX, y: event.offsetY, view: this.view, moves: event.shiftKey };
    };
    canvas.onpointermove = (event) => (this.drag ? this.dragTo(event) : this.point(event));
    canvas.onpointerup = canvas.onpointercancel = (event) => {
      if (this.drag && !this.drag.moves && event.type === "pointerup") this.show(this.selected(event));
      this.drag = null;
      this.selection.hidden = true;
    };
    canvas.onpointerleave = () => (this.tooltip.hidden = true);
    canvas.ondblclick = () => this.show(this.home);
    canvas.onkeydown = (event) => this.press(event);
    // The plain wheel is left to scroll the page. A pinch on a touchpad arrives with Ctrl.
    const onWheel = (event) => {
      if (!event.ctrlKey && !event.metaKey) return;
      event.preventDefault();
      this.zoom(2 ** Math.max(Math.min(event.deltaY / 100, 1), -1), this.painter().timeAt(event.offsetX));
    };
    canvas.addEventListener("wheel", onWheel, { passive: false });
  }

  press(event) {
    const down = Math.max(0.25, 1 / (this.view.bottom - this.view.top));
    const action = {
      "+": () => this.zoom(0.5),
      "=": () => this.zoom(0.5),
      "-": () => this.zoom(2),
      0: () => this.show(this.home),
      ArrowLeft: () => this.move(-0.25, 0),
      ArrowRight: () => this.move(0.25, 0),
      ArrowUp: () => this.move(0, -down),
      ArrowDown: () => this.move(0, down),
    }[event.key];
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    action();
  }

  selected({ offsetX, offsetY }) {
    const painter = this.painter(), { x, y } = this.drag, view = { ...this.view };
    if (Math.abs(offsetX - x) >= LEAST_DRAG) {
      view.from = Math.max(painter.timeAt(Math.min(x, offsetX)), view.from);
      view.to = Math.min(painter.timeAt(Math.max(x, offsetX)), view.to);
    }
    if (Math.abs(offsetY - y) >= Math.max(LEAST_DRAG, Math.min(painter.rowHeight, 30))) {
      view.top = Math.max(Math.floor(painter.rowAt(Math.min(y, offsetY))), view.top);
      view.bottom = Math.min(Math.ceil(painter.rowAt(Math.max(y, offsetY))), view.bottom);
    }
    return view.from < view.to && view.top < view.bottom ? view : this.view;
  }

  dragTo(event) {
    const painter = this.painter(), { x, y, view, moves } = this.drag;
    if (moves) return this.move((x - event.offsetX) / painter.width, (y - event.offsetY) / painter.height, view);
    const { from, to, top, bottom } = this.selected(event);
    const [left, upper] = [painter.x(from), painter.y(top)];
    this.selection.style = `left: ${left}px; top: ${upper}px; width: ${painter.x(to) - left}px; height: ${painter.y(bottom) - upper}px`;
    this.selection.hidden = false;
    this.tooltip.hidden = true;
  }

  point({ offsetX, offsetY }) {
    const { data, view, tooltip } = this, painter = this.painter();
    const time = painter.timeAt(offsetX), row = Math.floor(painter.rowAt(offsetY));
    tooltip.hidden = time < view.from || time > view.to || row < view.top || row >= view.bottom;
    if (tooltip.hidden) return;
    const at = lastUpTo(data.begin, time, data.starts[row], data.starts[row + 1]);
    const state = at >= data.starts[row] && data.states[data.state[at]];
    const what = state.name ? `${state.name}${state.wait && `: ${state.wait}`}` : "idle";
    const length = state.name ? `, ${this.duration(data.begin[at + 1] - data.begin[at])}` : "";
    tooltip.textContent = `${what}${length}\n${data.rows[row]} at ${this.duration(time)}`;
    const left = Math.max(Math.min(offsetX + 14, this.canvas.clientWidth - tooltip.offsetWidth), 0);
    tooltip.style = `left: ${left}px; top: ${offsetY + 16}px`;
  }
}

widgets.timeline = async (host, data, options) => {
  await unpackTimeline(data);
  new Timeline(host, data, options);
};
