// The timeline's controls: zooming, moving and reading, by mouse, touch and keys.

const HELP = matchMedia("(pointer: coarse)").matches
  ? "Tap a bar to read it, pinch to zoom, drag to move."
  : "Drag to zoom, Shift+drag to move, Ctrl+wheel to zoom time, double-click to reset. Keys: arrows, +, -, 0, n, p.";
// A shorter drag, in pixels, leaves that direction as it is.
const LEAST_DRAG = 8;
const FEWEST_TICKS = 10;
// A finger covers this many pixels on either side, and means the longest wait under it.
const FINGER = 4;

class Timeline {
  constructor(host, data, options) {
    const [top, bottom] = options.rows ?? [0, data.rows.length];
    const [from, to] = (options.spanNs ?? [0, data.spanNs]).map((time) => time / data.tickNs);
    Object.assign(this, { host, data, home: { from, to, top, bottom }, marked: new Set(options.marked ?? []) });
    Object.assign(this, { region: options.region, fingers: new Map(), hasWaits: data.states.some((state) => state.wait) });
    this.shown = { waits: true, path: true, messages: false };
    const height = Math.min(Math.max((bottom - top) * 26, 80), 528) + MARGIN.top + MARGIN.bottom;
    this.canvas = element("canvas", { tabIndex: 0, role: "application", ariaLabel: `Timeline. ${HELP}`, style: `height: ${height}px` });
    this.selection = element("div", { className: "selection", hidden: true });
    this.tooltip = element("div", { className: "tooltip", hidden: true });
    this.status = element("div", { className: "status" });
    this.reading = element("div", { className: "reading", ariaLive: "polite" });
    const stage = element("div", { className: "stage" }, this.canvas, this.selection, this.tooltip);
    host.append(this.controls(), stage, this.reading, this.legend(), this.status);
    this.listen();
    this.view = this.clamped(this.home);
    this.paint();
    new ResizeObserver(() => this.canvas.clientWidth !== this.paintedWidth && this.show({})).observe(this.canvas);
  }

  controls() {
    const button = (name, onclick) => element("button", { name, onclick }, name);
    const layer = (key, label) => toggle(key, label, this.shown[key], (on) => ((this.shown[key] = on), this.show({})));
    return element(
      "div",
      { className: "controls" },
      button("Zoom in", () => this.zoom(0.5)),
      button("Zoom out", () => this.zoom(2)),
      button("Fewer rows", () => this.zoomRows(0.5)),
      button("More rows", () => this.zoomRows(2)),
      button("Whole run", () => this.show({ from: 0, to: this.data.span, top: 0, bottom: this.data.rows.length })),
      button("Reset", () => this.show(this.home)),
      button(this.hasWaits ? "Next wait" : "Next bar", () => this.step(1)),
      this.hasWaits ? layer("waits", "waits") : "",
      this.data.pathRow.length ? layer("path", "critical path") : "",
      this.data.send.length ? layer("messages", "messages") : "",
    );
  }

  legend() {
    const { legend, waiting, pathRow } = this.data;
    const entry = (name, colour, title = "", className = "") =>
      element("span", { title }, element("i", { className, style: `background: ${colour}` }), name);
    const entries = legend.map((each) => entry(...each));
    if (this.hasWaits) entries.push(entry("waiting", waiting));
    if (pathRow.length) entries.push(entry("critical path", "#000", "", "line"));
    return element("div", { className: "legend" }, ...entries);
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
    if (Object.keys(changes).length) this.stepped = null;
    this.view = this.clamped({ ...this.view, ...changes });
    this.tooltip.hidden = true;
    this.host.ariaBusy = "true";
    this.frame ??= requestAnimationFrame(() => this.paint());
  }

  painter() { return new Painter(this); }
  duration(ticks) { return amount((ticks * this.data.tickNs) / 1e9, "s"); }

  paint() {
    const { from, to, top, bottom } = this.view, { rows, tickNs } = this.data;
    const hidden = this.painter().paint();
    const messages = hidden ? `Zoom in to see messages: there are ${hidden.toLocaleString("en")} here. ` : "";
    const span = to - from >= this.data.span ? `The whole run, ${this.duration(to)}` : `${this.duration(to - from)} from ${this.duration(from)} on`;
    const window = `${span}, ${rows[top]} to ${rows[bottom - 1]}`;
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
      this.fingers.set(event.pointerId, event.offsetX);
      const moves = event.shiftKey || event.pointerType === "touch";
      this.drag = { x: event.offsetX, y: event.offsetY, view: this.view, moves, pinch: this.fingers.size > 1 && this.spread() };
    };
    canvas.onpointermove = (event) => {
      if (this.fingers.has(event.pointerId)) this.fingers.set(event.pointerId, event.offsetX);
      if (this.drag?.pinch) this.pinch();
      else if (this.drag) this.dragTo(event);
      else if (event.pointerType !== "touch") this.point(event);
    };
    canvas.onpointerup = canvas.onpointercancel = (event) => {
      const { drag } = this;
      if (drag && !drag.pinch && event.type === "pointerup") {
        if (!drag.hasMoved) this.pick(this.segmentAt(event));
        else if (!drag.moves) this.show(this.selected(event));
      }
      this.fingers.delete(event.pointerId);
      this.drag = null;
      this.selection.hidden = true;
    };
    canvas.onpointerleave = (event) => event.pointerType !== "touch" && (this.tooltip.hidden = true);
    canvas.onblur = () => (this.tooltip.hidden = true);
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
      n: () => this.step(1),
      Enter: () => this.step(1),
      p: () => this.step(-1),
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
    this.drag.hasMoved ||= Math.hypot(event.offsetX - x, event.offsetY - y) >= LEAST_DRAG;
    if (!this.drag.hasMoved) return;
    if (moves) return this.move((x - event.offsetX) / painter.width, (y - event.offsetY) / painter.height, view);
    const { from, to, top, bottom } = this.selected(event);
    const [left, upper] = [painter.x(from), painter.y(top)];
    this.selection.style = `left: ${left}px; top: ${upper}px; width: ${painter.x(to) - left}px; height: ${painter.y(bottom) - upper}px`;
    this.selection.hidden = false;
    this.tooltip.hidden = true;
  }

  spread() {
    const [one, other] = this.fingers.values();
    return { middle: (one + other) / 2, distance: Math.max(Math.abs(one - other), LEAST_DRAG) };
  }

  // The time that was between the two fingers stays between them.
  pinch() {
    const { view, pinch } = this.drag, now = this.spread(), { width } = this.painter();
    const length = ((view.to - view.from) * pinch.distance) / now.distance;
    const time = view.from + ((pinch.middle - MARGIN.left) / width) * (view.to - view.from);
    const from = time - ((now.middle - MARGIN.left) / width) * length;
    this.show({ from, to: from + length });
  }

  // A segment is its row, and its position in the data's columns.
  segmentAt({ offsetX, offsetY, pointerType }) {
    const { data, view } = this, painter = this.painter();
    const time = painter.timeAt(offsetX), row = Math.floor(painter.rowAt(offsetY));
    if (time < view.from || time > view.to || row < view.top || row >= view.bottom) return null;
    const under = pointerType === "touch" ? this.longestIn([row], painter.timeAt(offsetX - FINGER), painter.timeAt(offsetX + FINGER)) : [];
    return (this.hasWaits && under[0]) || { row, at: lastUpTo(data.begin, time, data.starts[row], data.starts[row + 1]) };
  }

  // The waits between two times, longest first; or the bars, on a timeline that has no waits.
  longestIn(rows, from, to) {
    const { data } = this, found = [];
    for (const row of rows) {
      eachSegment(data, row, from, to, (state, begin, end, at) => {
        if (data.states[state][this.hasWaits ? "wait" : "name"]) found.push({ row, at, length: end - begin });
      });
    }
    return found.sort((one, other) => other.length - one.length);
  }

  step(direction) {
    const { from, to, top, bottom } = this.view;
    const rows = Array.from({ length: bottom - top }, (_, at) => top + at);
    this.stepped ??= { segments: this.longestIn(rows, from, to), place: direction > 0 ? -1 : 0 };
    const { segments, place } = this.stepped;
    this.stepped.place = (place + direction + segments.length) % segments.length;
    this.pick(segments[this.stepped.place]);
    if (!segments.length) this.reading.textContent = "There is none in this view.";
  }

  // Outlines a segment, and keeps its words below the timeline.
  pick(segment) {
    this.picked = segment && this.stateOf(segment).name ? segment : null;
    this.reading.textContent = segment ? this.words(segment) : "";
    this.show({});
    if (!this.picked) return;
    const painter = this.painter();
    this.tip(segment, painter.x(Math.max(this.data.begin[segment.at], this.view.from)), painter.y(segment.row + 0.5));
  }

  stateOf({ row, at }) { return at >= this.data.starts[row] ? this.data.states[this.data.state[at]] : {}; }

  words(segment) {
    const { data } = this, { name, label, wait } = this.stateOf(segment), row = data.rows[segment.row];
    if (!name) return `idle\n${row}`;
    const begin = data.begin[segment.at], length = data.begin[segment.at + 1] - begin;
    const [unit, size] = timeUnit(Math.min((data.spanNs / 1e9), 0.5));
    const start = `${((begin * data.tickNs) / 1e9 / size).toFixed(3)} ${unit}`;
    return `${label}${wait && `: ${wait}`}, ${this.duration(length)}\n${row}, from ${start}${name === label ? "" : `\n${name}`}`;
  }

  point(event) {
    const segment = this.segmentAt(event);
    this.tooltip.hidden = true;
    if (segment) this.tip(segment, event.offsetX, event.offsetY);
  }

  tip(segment, x, y) {
    const { tooltip } = this;
    Object.assign(tooltip, { hidden: false, textContent: this.words(segment) });
    const left = Math.max(Math.min(x + 14, this.canvas.clientWidth - tooltip.offsetWidth), 0);
    tooltip.style = `left: ${left}px; top: ${y + 16}px`;
  }
}

widgets.timeline = async (host, data, options) => {
  await unpackTimeline(data);
  new Timeline(host, data, options);
};
