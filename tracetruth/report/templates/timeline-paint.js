// Draws a view of the timeline: the ticks from `from` to `to`, and the rows from `top` up to `bottom`.

const MARGIN = { left: 66, right: 8, top: 20, bottom: 22 };
const INK = "#1c2530";
const FONT = "12px system-ui, sans-serif";
// More would hide what is under them.
const MOST_ARROWS = 600;
// In pixels, for part of a name: any, and that of the finding's region.
const LEAST_ROOM = 84, LEAST_ROOM_AT_FAULT = 30;

class Painter {
  // `marked` has a finding's rows, `region` its region, and `picked` the segment that the reader has chosen.
  constructor({ canvas, data, view, shown, marked, region, picked }) {
    Object.assign(this, { canvas, data, view, shown, marked, region, picked });
    this.width = Math.max(canvas.clientWidth - MARGIN.left - MARGIN.right, 1);
    this.height = canvas.clientHeight - MARGIN.top - MARGIN.bottom;
    this.rowHeight = this.height / (view.bottom - view.top);
    this.fills = data.states.map((state) => (shown.waits && state.wait ? data.waiting : state.colour));
  }

  x(time) { return MARGIN.left + ((time - this.view.from) / (this.view.to - this.view.from)) * this.width; }
  y(row) { return MARGIN.top + (row - this.view.top) * this.rowHeight; }
  timeAt(x) { return this.view.from + ((x - MARGIN.left) / this.width) * (this.view.to - this.view.from); }
  rowAt(y) { return this.view.top + (y - MARGIN.top) / this.rowHeight; }

  // Returns how many messages were too many to draw.
  paint() {
    const { canvas } = this;
    canvas.width = Math.round(canvas.clientWidth * devicePixelRatio);
    canvas.height = Math.round(canvas.clientHeight * devicePixelRatio);
    const pen = (this.pen = canvas.getContext("2d"));
    pen.scale(devicePixelRatio, devicePixelRatio);
    Object.assign(pen, { font: FONT, textBaseline: "middle", imageSmoothingEnabled: false });
    this.timeAxis();
    this.iterationAxis();
    this.rowNames();
    pen.beginPath();
    pen.rect(MARGIN.left, MARGIN.top, this.width, this.height);
    pen.clip();
    pen.drawImage(this.bands(), MARGIN.left, MARGIN.top, this.width, this.height);
    if (this.rowHeight >= 7) this.gaps();
    if (this.rowHeight >= 15) this.regionNames();
    const hidden = this.shown.messages ? this.messages() : 0;
    if (this.shown.path) this.criticalPath();
    if (this.picked) this.outlinePicked();
    return hidden;
  }

  // A pixel mixes the colours of all that falls in it, so that many short calls neither vanish nor take over.
  bands() {
    const { view, data } = this;
    const rows = view.bottom - view.top;
    const width = Math.round(this.width * devicePixelRatio);
    const count = Math.min(rows, Math.round(this.height * devicePixelRatio));
    const inks = Float32Array.from(this.fills.flatMap((fill) => [1, 3, 5].map((at) => 255 - parseInt(fill.substr(at, 2), 16))));
    const image = new ImageData(width, count);
    // The ink changes by steps[x] from pixel x - 1 to pixel x, so a segment costs the same however wide it is.
    const steps = new Float64Array(3 * (width + 2));
    const scale = width / (view.to - view.from);
    const step = (state, x, sign) => {
      const pixel = Math.floor(x), after = x - pixel;
      for (let channel = 0; channel < 3; channel++) {
        const ink = sign * inks[3 * state + channel];
        steps[3 * pixel + channel] += ink * (1 - after);
        steps[3 * pixel + 3 + channel] += ink * after;
      }
    };
    const add = (state, begin, end) => {
      step(state, (begin - view.from) * scale, 1);
      step(state, (end - view.from) * scale, -1);
    };
    for (let band = 0; band < count; band++) {
      const [first, end] = [band, band + 1].map((each) => view.top + Math.floor((each * rows) / count));
      steps.fill(0);
      for (let row = first; row < end; row++) eachSegment(data, row, view.from, view.to, add);
      fillBand(image.data, 4 * band * width, width, steps, end - first);
    }
    const sheet = element("canvas", { width, height: count });
    sheet.getContext("2d").putImageData(image, 0, 0);
    return sheet;
  }

  gaps() {
    const size = this.rowHeight >= 15 ? 2 : 1;
    this.pen.fillStyle = "#fff";
    for (let row = this.view.top + 1; row < this.view.bottom; row++) {
      this.pen.fillRect(MARGIN.left, Math.round(this.y(row) - size / 2), this.width, size);
    }
  }

  regionNames() {
    const { pen, data, view } = this;
    const widths = [];
    pen.textAlign = "center";
    for (let row = view.top; row < view.bottom; row++) {
      eachSegment(data, row, view.from, view.to, (state, begin, end) => {
        const room = this.x(end) - this.x(begin) - 6;
        if (room < 14) return;
        let { label } = data.states[state];
        const width = (widths[state] ??= pen.measureText(label).width);
        if (room < width) {
          // Of a long name, the start says enough. The legend and the tooltip have all of it.
          if (room < (data.states[state].name === this.region ? LEAST_ROOM_AT_FAULT : LEAST_ROOM)) return;
          label = `${label.slice(0, Math.floor((label.length * room) / width) - 1)}\u2026`;
        }
        pen.fillStyle = data.dark.includes(this.fills[state]) ? "#fff" : INK;
        pen.fillText(label, this.x((begin + end) / 2), this.y(row + 0.46), room);
      });
    }
  }

  outlinePicked() {
    const { pen, data, view, picked: { row, at } } = this;
    const [left, right] = [Math.max(data.begin[at], view.from), Math.min(data.begin[at + 1], view.to)].map((time) => this.x(time));
    for (const [strokeStyle, lineWidth] of [["#fff", 5], ["#000", 2]]) {
      if (left < right) Object.assign(pen, { strokeStyle, lineWidth }).strokeRect(left, this.y(row) + 1, right - left, this.rowHeight - 2);
    }
  }

  messages() {
    const { pen, view, data: { sender, receiver, send, flight } } = this;
    const isShown = (row) => row >= view.top && row < view.bottom;
    const visible = [];
    for (let at = 0; at < send.length; at++) {
      const inTime = send[at] <= view.to && send[at] + flight[at] >= view.from;
      if (inTime && isShown(sender[at]) && isShown(receiver[at])) visible.push(at);
    }
    if (visible.length > MOST_ARROWS) return visible.length;
    Object.assign(pen, { strokeStyle: `${INK}90`, fillStyle: INK, lineWidth: 0.7 });
    for (const at of visible) {
      const [x, y] = [this.x(send[at] + flight[at]), this.y(receiver[at] + 0.5)];
      this.line(this.x(send[at]), this.y(sender[at] + 0.5), x, y);
      pen.fillRect(x - 1.5, y - 1.5, 3, 3);
    }
    return 0;
  }

  criticalPath() {
    const { pen, view, data: { pathRow, pathBegin, pathLength } } = this;
    const [work, jumps] = [new Path2D(), new Path2D()];
    const within = (value, size) => Math.min(Math.max(value, -10), size + 200);
    const x = (time) => within(this.x(time), this.width);
    // Below the middle of the row, which the regions' names need.
    const y = (at) => within(this.y(pathRow[at] + 0.85), this.height);
    const [first, last] = [Math.max(lastUpTo(pathBegin, view.from), 0), lastUpTo(pathBegin, view.to)];
    for (let at = first; at <= last; at++) {
      const end = x(pathBegin[at] + pathLength[at]);
      work.moveTo(x(pathBegin[at]), y(at));
      work.lineTo(end, y(at));
      if (at === last) break;
      jumps.moveTo(end, y(at));
      jumps.lineTo(end, y(at + 1));
    }
    const jumpInk = last - first < 60 ? "#000" : "#0003";
    for (const [path, strokeStyle, lineWidth] of [[work, "#fff", 4.5], [jumps, jumpInk, 1], [work, "#000", 2.5]]) {
      Object.assign(pen, { strokeStyle, lineWidth }).stroke(path);
    }
  }

  timeAxis() {
    const { pen, view } = this;
    const tick = this.data.tickNs / 1e9, bottom = MARGIN.top + this.height;
    const step = roundStep(((view.to - view.from) * tick * (this.width < 400 ? 60 : 110)) / this.width);
    const [unit, size] = timeUnit(view.to * tick);
    const digits = Math.max(0, Math.ceil(-Math.log10(step / size) - 1e-9));
    Object.assign(pen, { fillStyle: INK, strokeStyle: INK, textAlign: "center" });
    for (let count = Math.ceil((view.from * tick) / step); count * step <= view.to * tick; count++) {
      const x = this.x((count * step) / tick), label = `${((count * step) / size).toFixed(digits)} ${unit}`;
      this.line(x, bottom, x, bottom + 4);
      pen.fillText(label, Math.min(x, this.canvas.clientWidth - pen.measureText(label).width / 2), bottom + 13);
    }
  }

  iterationAxis() {
    const { pen, view, data: { iterations } } = this;
    const [first, last] = [lastUpTo(iterations, view.from - 1) + 1, lastUpTo(iterations, view.to)];
    if (last < first) return;
    const step = roundStep(Math.max(((last - first) * 45) / this.width, 1));
    Object.assign(pen, { fillStyle: "#57616c", strokeStyle: "#57616c", textAlign: "right" });
    pen.fillText("iteration", MARGIN.left - 6, 10);
    pen.textAlign = "left";
    let free = 0;
    for (let number = Math.ceil(first / step) * step; number <= last; number += step) {
      const x = this.x(iterations[number]);
      const { width } = pen.measureText(number);
      // At the right edge a number stands before its mark, where it has room.
      const left = x + 3 + width > this.canvas.clientWidth ? x - 3 - width : x + 3;
      if (Math.min(x, left) < free) continue;
      this.line(x, 5, x, MARGIN.top);
      pen.fillText(number, left, 10);
      free = x + 8 + width;
    }
  }

  rowNames() {
    const { pen, view } = this;
    const step = 2 ** Math.max(Math.ceil(Math.log2(15 / this.rowHeight)), 0);
    const rows = [...this.marked].filter((row) => row >= view.top && row < view.bottom);
    for (let row = Math.ceil(view.top / step) * step; row < view.bottom; row += step) rows.push(row);
    const taken = [];
    pen.textAlign = "right";
    for (const row of rows) {
      if (taken.some((other) => Math.abs(other - row) * this.rowHeight < 14)) continue;
      taken.push(row);
      const isMarked = this.marked.has(row);
      Object.assign(pen, { font: isMarked ? `bold ${FONT}` : FONT, fillStyle: isMarked ? "#b34700" : INK });
      pen.fillText(this.data.rows[row], MARGIN.left - 6, this.y(row + 0.5), MARGIN.left - 6);
    }
    pen.font = FONT;
  }

  line(...ends) {
    this.pen.beginPath();
    this.pen.moveTo(ends[0], ends[1]);
    this.pen.lineTo(ends[2], ends[3]);
    this.pen.stroke();
  }
}

function fillBand(pixels, offset, width, steps, rows) {
  let red = 0, green = 0, blue = 0;
  for (let x = 0; x < width; x++, offset += 4) {
    pixels[offset] = 255 - (red += steps[3 * x]) / rows;
    pixels[offset + 1] = 255 - (green += steps[3 * x + 1]) / rows;
    pixels[offset + 2] = 255 - (blue += steps[3 * x + 2]) / rows;
    pixels[offset + 3] = 255;
  }
}
