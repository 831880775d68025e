// Paints a TimelineModel on a canvas, and remembers what lies where.

const RULER = 24, AXIS = 22, RIGHT_MARGIN = 12, FONT = "11px 'DejaVu Sans', system-ui, sans-serif";

class TimelinePainter {
  constructor(canvas, model) {
    Object.assign(this, {canvas, model, data: model.data, pen: canvas.getContext('2d')});
    this.named = null;  // By style, while searching.
    this.chosen = null;
    this.readColors();
  }

  readColors() {
    const sheet = getComputedStyle(document.documentElement), colors = new Map();
    this.color = name => colors.get(name) ?? colors.set(name, sheet.getPropertyValue(name)).get(name);
    this.stripes = new Map();
  }

  stripesOf(ink) {
    if (!this.stripes.has(ink)) {
      const tile = Object.assign(document.createElement('canvas'), {width: 6, height: 6}), pen = tile.getContext('2d');
      pen.fillStyle = this.color('--page');
      pen.fillRect(0, 0, 6, 6);
      pen.fillStyle = pen.strokeStyle = this.color(ink);
      pen.stroke(new Path2D('M0 6L6 0M-1 1L1 -1M5 7L7 5'));
      pen.globalAlpha = 0.2;
      pen.fillRect(0, 0, 6, 6);
      this.stripes.set(ink, this.pen.createPattern(tile, 'repeat'));
    }
    return this.stripes.get(ink);
  }

  xOf(ns) { return this.left + (clamp(ns, this.model.from, this.model.to) - this.model.from) / this.nsPerPixel; }
  timeAt(x) { return this.model.from + (x - this.left) * this.nsPerPixel; }
  yOf(place) { return RULER + this.model.topOf(place) - this.model.scroll; }

  fill(style, x, y, width, height, opacity = 1) {
    this.pen.globalAlpha = opacity;
    this.pen.fillStyle = style;
    this.pen.fillRect(x, y, width, height);
    this.pen.globalAlpha = 1;
  }

  /** Cuts the text to `room` pixels. */
  write(text, ink, x, y, align, room = Infinity) {
    const {pen} = this, fits = part => pen.measureText(part).width <= room;
    if (!fits(text)) {
      const length = firstWhere(Math.min(text.length, room / 3 | 0), n => !fits(text.slice(0, n + 1) + '…'));
      if (length < 4) return;
      text = text.slice(0, length) + '…';
    }
    pen.fillStyle = this.color(ink);
    pen.textAlign = align;
    pen.fillText(text, x, y + 1);
  }

  clipped(x, y, width, height, paint) {
    this.pen.save();
    this.pen.beginPath();
    this.pen.rect(x, y, width, height);
    this.pen.clip();
    paint();
    this.pen.restore();
  }

  paint() {
    const {canvas, model, pen} = this, height = RULER + model.plotHeight + AXIS;
    canvas.style.height = height + 'px';
    canvas.width = canvas.clientWidth * devicePixelRatio;
    canvas.height = height * devicePixelRatio;
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = FONT;
    pen.textBaseline = 'middle';
    this.left = model.expanded.size ? 170 : 88;
    this.right = Math.max(canvas.clientWidth - RIGHT_MARGIN, this.left + 1);
    this.bottom = RULER + model.plotHeight;
    this.nsPerPixel = model.length / (this.right - this.left);
    this.bands = [];
    this.areas = [];
    this.clipped(0, RULER, canvas.clientWidth, model.plotHeight, () => {
      for (const layer of model.layersFor(this.nsPerPixel)) this.paintLayer(layer);
      this.paintLosses();
      this.paintRankNames();
      this.paintScrollBar();
    });
    this.paintAxis();
    this.paintSteps();
    this.paintNotes();
  }

  paintLayer(layer) {
    const {model} = this, left = Math.round(this.xOf(layer.from)), width = Math.round(this.xOf(layer.to)) - left;
    const top = Math.round(this.yOf(layer.first)), height = Math.round(this.yOf(layer.end)) - top;
    this.clipped(left, top, width, height, () => {
      this.pen.clearRect(left, top, width, height);
      this.bands.push({left, width, y: top, height});
      const gap = model.pitch >= 12 ? 2 : model.pitch >= 5 ? 0.5 : 0;
      // Of ranks that share a line of pixels, the last is painted whole, and the others' outliers over it.
      const squeezed = [];
      for (const row of layer.rows) {
        const y = this.yOf(row.place), last = this.yOf(row.place + row.places - 1);
        if (y > this.bottom || this.yOf(row.place + row.places) < RULER) continue;
        if (Math.round(y) === Math.round(this.yOf(row.place + row.places))) {
          if (row.summary && row.kind !== 'idle')
            squeezed.push({row, left, width, summary: true, outliers: true, y: Math.round(y), height: 1});
          continue;
        }
        const band = (from, to, summary) => this.paintBand(
            {row, left, width, summary, y: Math.round(from), height: Math.max(Math.round(to) - Math.round(from), 1)});
        if (row.summary) band(y + gap, last + model.pitch - gap, true);
        const lane = row.places === 1 && model.expanded.has(row.place) ? model.laneOf(row) : -1;
        if (lane >= 0) band(y + model.pitch + lane * LANE, y + model.pitch + (lane + 1) * LANE - 1, false);
      }
      for (const band of squeezed) this.paintBand(band);
    });
  }

  /** A pixel shows the longest of the spans that are too short for one, as strongly as they fill it. */
  paintBand(band) {
    const {row} = band;
    this.bands.push(band);
    let pixel = -1, longest = -1, covered = 0;
    const flush = () => {
      if (longest >= 0) this.paintSpan(band, longest, pixel, 1, covered / this.nsPerPixel);
      longest = -1;
      covered = 0;
    };
    for (let i = firstEndingAfter(row, this.model.from); i < row.start.length && row.start[i] <= this.model.to; ++i) {
      if (this.leavesOut(band, i)) continue;
      const x = Math.round(this.xOf(row.start[i])), share = (row.fill?.[i] ?? 100) / 100;
      if (x !== pixel || row.dur[i] >= this.nsPerPixel) flush();
      pixel = x;
      if (row.dur[i] >= this.nsPerPixel) {
        this.paintSpan(band, i, x, Math.max(Math.round(this.xOf(row.start[i] + row.dur[i])) - x, 1), share);
      } else {
        covered += row.dur[i] * share;
        if (longest < 0 || this.weightOf(row, i) > this.weightOf(row, longest)) longest = i;
      }
    }
    flush();
  }

  leavesOut({row, summary, outliers}, i) {
    return (summary && this.data.styles[row.style[i]].aside) || (outliers && !this.model.isOutlier(row, i));
  }

  weightOf(row, i) { return this.named?.[row.style[i]] ? Infinity : row.dur[i]; }

  paintSpan({row, y, height, summary}, i, x, width, share) {
    const style = this.data.styles[row.style[i]], dimmed = this.named && !this.named[row.style[i]];
    const single = !(row.count?.[i] > 0) && row.places === 1;
    if (row.kind === 'idle') {
      if (share < 0.5) return;
      // A line of work is left over a group's bubble, so that one rank which keeps the rest waiting shows.
      if (row.places > 1 && share < 1 && height > 2) [y, height] = [y + 1, height - 1];
      const striped = single && width >= 4 && height >= 4;
      this.fill(this.color('--page'), x, y, width, height);
      this.fill(striped ? this.stripesOf(style.ink) : this.color(style.ink), x, y, width, height,
                (striped ? 1 : 0.35) * (dimmed ? 0.2 : 1));
    } else {
      if (single && width >= 4 && height >= 4) width -= 1;
      if (style.behind) this.pen.globalCompositeOperation = 'destination-over';
      this.fill(this.color(style.ink), x, y, width, height, dimmed ? 0.15 : this.named ? 1 : clamp(0.3 + 0.7 * share, 0, 1));
      this.pen.globalCompositeOperation = 'source-over';
      const number = row.microbatch[i] >= 0 ? String(row.microbatch[i]) : '';
      if (single && !dimmed && !(summary && style.behind) && width >= 8 && height >= 12) {
        const text = number && (style.numbered || width < 60) ? number : `${style.encoder || style.name} ${number}`.trim();
        this.write(text, style.label, x + width / 2, y + height / 2, 'center', width - (text === number ? 0 : 6));
      }
    }
    if (this.chosen?.row !== row || this.chosen.index !== i) return;
    this.pen.strokeStyle = this.color('--text');
    this.pen.lineWidth = 2;
    this.pen.strokeRect(x, y + 1, width, height - 2);
  }

  paintLosses() {
    for (const [place, from, to, text] of this.data.losses) {
      if (to < this.model.from || from > this.model.to) continue;
      const area = {left: this.xOf(from), y: this.yOf(place), height: Math.max(this.model.pitch, 1), text};
      area.width = Math.max(this.xOf(to) - area.left, 1);
      this.fill(this.stripesOf('--bad'), area.left, area.y, area.width, area.height, 0.7);
      this.areas.push(area);
    }
  }

  paintRankNames() {
    const {model, data} = this, every = 2 ** Math.max(Math.ceil(Math.log2(14 / model.pitch)), 0);
    for (let place = model.placeAt(0); place < model.places && this.yOf(place) < this.bottom; ++place) {
      const open = model.expanded.has(place), y = this.yOf(place);
      if (place % every === 0) {
        const arrow = every > 1 || !model.lanes.has(place) ? '' : open ? '▾ ' : '▸ ';
        this.write(`${arrow}rank ${data.ranks[place]}`, '--text', 8, y + Math.max(model.pitch, 14) / 2, 'left');
      }
      if (!open) continue;
      model.lanes.get(place).forEach((lane, index, lanes) => {
        if (lane.track === lanes[index - 1]?.track) return;
        const top = y + model.pitch + index * LANE;
        this.write(lane.name, '--muted', 20, top + LANE / 2, 'left', this.left - 26);
        this.areas.push({left: 0, width: this.left, y: top, height: LANE, text: lane.name});
      });
      this.fill(this.color('--grid'), 8, Math.round(this.yOf(place + 1)) - 3, this.right - 8, 1);
    }
  }

  paintScrollBar() {
    const {model} = this, share = model.plotHeight / model.topOf(model.places);
    if (share < 0.999)
      this.fill(this.color('--muted'), this.right + 4, RULER + Math.min(model.scroll * share, model.plotHeight - 16), 5,
                Math.max(model.plotHeight * share, 16), 0.6);
  }

  paintAxis() {
    const {from, to} = this.model, rough = Math.max(this.nsPerPixel * 130, 1), power = 10 ** Math.floor(Math.log10(rough));
    const spacing = power * [1, 2, 5, 10].find(factor => factor * power >= rough);
    const unit = clamp(Math.floor(Math.log10(to) / 3), 0, 3);
    const decimals = Math.max(Math.ceil(3 * unit - Math.log10(spacing) - 1e-6), 0);
    this.fill(this.color('--grid'), this.left, this.bottom, this.right - this.left, 1);
    for (let tick = Math.ceil(from / spacing) * spacing; tick <= to; tick += spacing) {
      const x = Math.round(this.xOf(tick)), text = `${(tick / 1000 ** unit).toFixed(decimals)} ${['ns', 'µs', 'ms', 's'][unit]}`;
      this.fill(this.color('--muted'), x, this.bottom, 1, 4);
      if (x + this.pen.measureText(text).width / 2 < this.right + RIGHT_MARGIN) this.write(text, '--muted', x, this.bottom + 12, 'center');
    }
  }

  /** Zoomed out, neighbouring steps share a mark. */
  paintSteps() {
    const {steps} = this.data, {from, to} = this.model;
    const first = firstWhere(steps.length, i => steps[i].to > from), end = firstWhere(steps.length, i => steps[i].from >= to);
    const every = 2 ** Math.max(Math.ceil(Math.log2((end - first - 1) * 64 / (this.right - this.left))), 0) || 1;
    for (let i = first - first % every; i < end; i += every) {
      const step = steps[i], last = steps[Math.min(i + every, steps.length) - 1], single = step.first === last.last;
      const left = Math.round(this.xOf(step.from)), width = Math.round(this.xOf(last.to)) - left;
      const name = `step ${step.first}`, time = durationText(last.to - step.from);
      this.fill(this.color('--panel'), left, 4, width, RULER - 7);
      if (step.from >= from) this.fill(this.color('--muted'), left, 4, 1, single ? this.bottom - 4 : RULER - 7);
      const text = [single ? `${name}  ·  ${time}` : name, name, String(step.first)].find(one => this.pen.measureText(one).width + 8 < width);
      if (text) this.write(text, '--text', left + 5, 12, 'left');
      this.areas.push({left, width, y: 0, height: RULER, window: [step.from, last.to],
                       text: `${single ? `Step ${step.first}` : `Steps ${step.first}–${last.last}`}\n${time}`});
    }
  }

  paintNotes() {
    for (const [from, to, text] of this.data.notes) {
      if (to < this.model.from || from > this.model.to) continue;
      const left = Math.round(this.xOf(from));
      this.fill(this.color('--note'), left, RULER - 4, Math.max(this.xOf(to) - left, 1), 3);
      this.fill(this.color('--note'), left, RULER - 12, 9, 9);
      this.fill(this.color('--note'), left, RULER - 4, 1, this.bottom - RULER + 4);
      this.areas.push({left: left - 2, width: 13, y: RULER - 14, height: 14, text, window: to > from ? [from, to] : undefined});
    }
  }

  /** What is at a point: its tooltip's `text`, and perhaps a `window` of time or a rank's `place`. */
  at(x, y) {
    const {model, data} = this;
    const holds = box => x >= box.left && x < box.left + box.width && y >= box.y && y < box.y + box.height;
    const area = this.areas.findLast(box => holds(box) && (y >= RULER || box.y < RULER && box.y >= 0));
    if (area || y < RULER || y >= this.bottom) return area;
    if (x < this.left) {
      const place = Math.min(model.placeAt(y - RULER), model.places - 1);
      const hint = !model.lanes.has(place) ? '' : model.expanded.has(place) ? 'Click to fold' : 'Click for its threads and streams';
      return {place, text: [`Rank ${data.ranks[place]}`, data.places[place], hint].filter(Boolean).join('\n')};
    }
    const bands = this.bands.slice(this.bands.findLastIndex(band => !band.row && holds(band)) + 1);
    const here = bands.filter(band => band.row && holds(band)).reverse(), ns = this.timeAt(x);
    for (const [slack, behind] of [[0, false], [0, true], [2 * this.nsPerPixel, true]]) {
      for (const band of here) {
        const {row} = band, i = firstEndingAfter(row, ns - slack);
        if (!(row.start[i] <= ns + slack) || this.leavesOut(band, i)) continue;
        if ((row.kind === 'idle' && row.fill?.[i] < 50) || (data.styles[row.style[i]].behind && !behind)) continue;
        return {text: model.describe(row, i), span: [row.start[i], row.start[i] + row.dur[i]]};
      }
    }
  }
}
