// The columns that pages/timeline_data.py packs. Row r has the segments from starts[r] up to starts[r + 1].

async function unpacked({ bytes, rising }) {
  const text = atob(bytes);
  const packed = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) packed[at] = text.charCodeAt(at);
  const stream = new Response(packed).body.pipeThrough(new DecompressionStream("deflate"));
  const planes = new Uint8Array(await new Response(stream).arrayBuffer());
  const count = planes.length / 4;
  const values = new Uint32Array(count);
  for (let at = 0; at < count; at++) {
    const value = planes[at] | (planes[count + at] << 8) | (planes[2 * count + at] << 16) | (planes[3 * count + at] << 24);
    values[at] = rising && at ? values[at - 1] + value : value;
  }
  return values;
}

async function unpackTimeline(data) {
  if (!data.columns) return;
  for (const [name, column] of Object.entries(data.columns)) data[name] = await unpacked(column);
  // Bad clocks can make a message arrive before it is sent.
  data.flight = new Int32Array(data.flight.buffer);
  data.pathLength = new Int32Array(data.pathLength.buffer);
  data.span = data.spanNs / data.tickNs;
  delete data.columns;
}

// Among values[low] to values[high - 1], the last that is at most this; low - 1 if there is none.
function lastUpTo(values, limit, low = 0, high = values.length) {
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (values[middle] <= limit) low = middle + 1;
    else high = middle;
  }
  return low - 1;
}

// Calls visit(state, begin, end, position) for each of a row's segments between two times, cut to them.
function eachSegment(data, row, from, to, visit) {
  const { begin, state, starts } = data;
  const last = starts[row + 1] - 1;
  for (let at = Math.max(lastUpTo(begin, from, starts[row], last + 1), starts[row]); at < last && begin[at] < to; at++) {
    visit(state[at], Math.max(begin[at], from), Math.min(begin[at + 1], to), at);
  }
}
