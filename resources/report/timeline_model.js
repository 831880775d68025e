// The spans that views/report/timeline_data.cpp packs, and the part of them that is on show.

async function unpack(base64) {
  const letters = atob(base64), bytes = new Uint8Array(letters.length);
  for (let i = 0; i < bytes.length; ++i) bytes[i] = letters.charCodeAt(i);
  const data = await new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream('deflate'))).json();
  const accumulate = values => values.forEach((value, i) => values[i] = value + (i ? values[i - 1] : 0));
  accumulate(data.ranks);
  for (const layer of data.layers) {
    for (const row of layer.rows) accumulate(row.start);
    layer.spansPerNs = layer.rows.reduce((sum, row) => sum + row.summary * row.start.length, 0) / (layer.to - layer.from);
  }
  for (const style of data.styles) style.total = style.count = 0;
  for (const row of data.layers.at(-1).rows)
    row.style.forEach((style, i) => { data.styles[style].total += row.dur[i]; ++data.styles[style].count; });
  return data;
}

const clamp = (value, low, high) => Math.max(low, Math.min(value, high));

/** The first of 0 to count for which `holds`, which must hold for all after it. */
function firstWhere(count, holds) {
  let low = 0;
  while (low < count) {
    const middle = (low + count) >> 1;
    if (holds(middle)) count = middle;
    else low = middle + 1;
  }
  return low;
}

const firstEndingAfter = (row, ns) => firstWhere(row.start.length, i => row.start[i] + row.dur[i] >= ns);

function durationText(ns) {
  const units = ['ns', 'µs', 'ms', 's'];
  let unit = 0;
  for (; ns >= 999.5 && unit < 3; ++unit) ns /= 1000;
  return `${ns.toFixed(unit === 0 || ns >= 99.95 ? 0 : ns < 9.995 ? 2 : 1)} ${units[unit]}`;
}

const LANE = 17, TALLEST_RANK = 34, FITTING_HEIGHT = 512, TALLEST_PLOT = 620, NARROWEST_NS = 20;

/** A window of time, and where each rank lies. A rank's place is its position among the report's ranks. */
class TimelineModel {
  constructor(data) {
    this.data = data;
    this.places = data.ranks.length;
    this.fittingPitch = this.pitch = Math.min(FITTING_HEIGHT / this.places, TALLEST_RANK);
    this.scroll = 0;
    this.expanded = new Set();
    this.lanes = new Map();
    for (const layer of data.layers) for (const row of layer.rows) this.addLane(row);
    for (const lanes of this.lanes.values())
      lanes.sort((a, b) => (b.kind === 'device') - (a.kind === 'device') || a.track - b.track || a.depth - b.depth);
    if (data.traced && this.places <= 2) for (const place of this.lanes.keys()) this.expanded.add(place);
    this.show(...data.focus);
  }

  addLane(row) {
    if (row.places > 1 || row.kind === 'idle' || !row.start.length) return;
    if (!this.lanes.has(row.place)) this.lanes.set(row.place, []);
    if (this.laneOf(row) < 0) this.lanes.get(row.place).push(row);
  }

  laneOf(row) {
    return this.lanes.get(row.place)?.findIndex(lane => lane.track === row.track && lane.depth === row.depth) ?? -1;
  }

  topOf(place) {
    let top = place * this.pitch;
    for (const open of this.expanded) if (open < place) top += this.lanes.get(open).length * LANE + 6;
    return top;
  }

  placeAt(y) { return firstWhere(this.places, place => this.topOf(place + 1) > y + this.scroll); }
  get plotHeight() { return Math.min(Math.ceil(this.topOf(this.places)), this.expanded.size ? TALLEST_PLOT : FITTING_HEIGHT); }
  get length() { return this.to - this.from; }

  show(from, to) {
    const [low, high] = this.data.whole, length = Math.min(Math.max(to - from, NARROWEST_NS), high - low);
    this.from = clamp(from, low, high - length);
    this.to = this.from + length;
  }

  zoom(factor, pivot = (this.from + this.to) / 2) {
    factor = Math.max(factor, NARROWEST_NS / this.length);
    this.show(pivot - (pivot - this.from) * factor, pivot + (this.to - pivot) * factor);
  }

  pan(ns) { this.show(this.from + ns, this.to + ns); }
  scrollTo(y) { this.scroll = clamp(y, 0, this.topOf(this.places) - this.plotHeight); }

  stretch(factor, pivotY = this.plotHeight / 2) {
    const place = this.placeAt(pivotY), y = this.topOf(place) - this.scroll;
    this.pitch = clamp(this.pitch * factor, this.fittingPitch, TALLEST_RANK);
    this.scrollTo(this.topOf(place) - y);
  }

  showRank(rank) {
    const place = this.data.ranks.indexOf(rank);
    if (place < 0) return;
    this.pitch = Math.max(this.pitch, 16);
    this.scrollTo(this.topOf(place) - this.plotHeight / 2);
  }

  toggle(place) {
    const y = this.topOf(place) - this.scroll;
    if (!this.expanded.delete(place) && this.lanes.has(place)) this.expanded.add(place);
    this.pitch = Math.max(this.pitch, 16);
    this.scrollTo(this.topOf(place) - y);
  }

  isOutlier(row, i) {
    const {total, count} = this.data.styles[row.style[i]];
    return row.dur[i] * count > 3 * total;
  }

  /** The layers to paint, coarsest first. Very many ranks make do with a summary where their spans are too many. */
  layersFor(nsPerPixel) {
    const first = this.placeAt(0), last = Math.min(this.placeAt(this.plotHeight - 1), this.places - 1);
    const covers = layer => layer.from <= this.from && layer.to >= this.to && layer.first <= first && layer.end > last;
    let layers = this.data.layers.filter(layer => layer.from < this.to && layer.to > this.from);
    const enough = layers.findIndex(layer => covers(layer) && this.pitch < 2 && layer.cell <= 6 * nsPerPixel);
    const quickToPaint = covers(layers.at(-1)) && layers.at(-1).spansPerNs * this.length < 300000;
    if (enough >= 0 && !quickToPaint) layers = layers.slice(0, enough + 1);
    return layers.slice(Math.max(layers.findLastIndex(covers), 0));
  }

  /** The spans of the finest layer whose names hold `text`, by start. */
  find(text) {
    const named = this.data.styles.map(style => text !== '' && style.name.toLowerCase().includes(text.toLowerCase()));
    const found = [];
    for (const row of this.data.layers.at(-1).rows)
      row.style.forEach((style, index) => named[style] && found.push({row, index}));
    return {named, found: found.sort((a, b) => a.row.start[a.index] - b.row.start[b.index])};
  }

  reveal({row, index}) {
    const start = row.start[index], dur = row.dur[index];
    const length = clamp(this.length, dur * 1.5, Math.max(dur * 40, 1000));
    this.show(start + dur / 2 - length / 2, start + dur / 2 + length / 2);
    if (this.pitch < 16 || (!row.summary && !this.expanded.has(row.place))) {
      this.expanded.delete(row.place);
      this.toggle(row.place);
    }
    const lane = this.expanded.has(row.place) ? Math.max(this.laneOf(row), 0) : 0;
    this.scrollTo(this.topOf(row.place) + lane * LANE - this.plotHeight / 2);
  }

  describe(row, i) {
    const {data} = this, style = data.styles[row.style[i]], idle = row.kind === 'idle';
    const rank = row.rank?.[i] ?? data.ranks[row.place];
    const lines = [idle ? `Idle: ${style.name}` : style.name || '(no name)',
                   `${durationText(row.longest?.[i] ?? row.dur[i])} on rank ${rank}`];
    if (data.traced && !idle && row.places === 1) lines.push([style.category, row.name].filter(Boolean).join(', in '));
    if (row.step[i] >= 0) lines.push(`step ${row.step[i]}` + (row.microbatch[i] >= 0 ? `, microbatch ${row.microbatch[i]}` : ''));
    if (row.peer[i] >= 0) lines.push(`${idle ? 'waited for' : 'with'} rank ${row.peer[i]}`);
    if (row.count?.[i] > 1) lines.push(`The longest of ${row.count[i]} here`);
    return lines.join('\n');
  }
}
