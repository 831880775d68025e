// What mouse, keys and buttons do to the timeline.

function startTimeline(data) {
  const element = id => document.getElementById(id);
  const canvas = element('canvas'), model = new TimelineModel(data), painter = new TimelinePainter(canvas, model);

  let waiting = false;
  function repaint() {
    Object.assign(element('shown').dataset, {from: model.from, to: model.to});
    element('shown').textContent = `${durationText(model.length)} of ${durationText(data.whole[1] - data.whole[0])}`;
    if (!waiting) requestAnimationFrame(() => { waiting = false; painter.paint(); });
    waiting = true;
  }

  function paintLegend() {
    element('legend').replaceChildren(...data.legend.map(([name, ink, striped]) => {
      const entry = document.createElement('span');
      const swatch = Object.assign(document.createElement('canvas'), {width: 11, height: 11}), pen = swatch.getContext('2d');
      pen.fillStyle = striped ? painter.stripesOf(ink) : painter.color(ink);
      pen.fillRect(0, 0, 11, 11);
      entry.append(swatch, name);
      return entry;
    }));
  }

  const moves = {
    in: () => model.zoom(1 / 1.5),
    out: () => model.zoom(1.5),
    left: () => model.pan(-model.length / 8),
    right: () => model.pan(model.length / 8),
    up: () => model.scrollTo(model.scroll - 60),
    down: () => model.scrollTo(model.scroll + 60),
    taller: () => model.stretch(2),
    shorter: () => model.stretch(1 / 2),
    all: () => model.show(...data.whole),
  };
  const keys = {w: 'in', '+': 'in', '=': 'in', s: 'out', '-': 'out', a: 'left', arrowleft: 'left', d: 'right',
                arrowright: 'right', arrowup: 'up', arrowdown: 'down', e: 'taller', q: 'shorter', home: 'all'};
  for (const button of document.querySelectorAll('[data-move]')) {
    button.hidden = ['taller', 'shorter'].includes(button.dataset.move) && model.fittingPitch >= TALLEST_RANK;
    button.onclick = () => { moves[button.dataset.move](); repaint(); };
  }
  for (const button of document.querySelectorAll('[data-window]')) {
    button.onclick = () => {
      model.show(...button.dataset.window.split(' ').map(Number));
      if (button.dataset.rank) model.showRank(Number(button.dataset.rank));
      element('timeline').scrollIntoView();
      repaint();
    };
  }
  addEventListener('keydown', event => {
    const move = keys[event.key.toLowerCase()];
    const meant = event.target === canvas || (canvas.matches(':hover') && event.target.tagName !== 'INPUT');
    if (!move || !meant || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    moves[move]();
    showTip();
    repaint();
  });

  // A page that is being scrolled goes on scrolling when the timeline comes under the pointer.
  let pageWheeledAt = -Infinity;
  addEventListener('wheel', event => { if (!event.defaultPrevented) pageWheeledAt = event.timeStamp; }, {passive: true});
  canvas.addEventListener('wheel', event => {
    if (event.timeStamp - pageWheeledAt < 400) return;
    const scale = event.deltaMode ? 32 : 1, dx = event.deltaX * scale, dy = event.deltaY * scale;
    const before = [model.from, model.to, model.scroll].join();
    if (event.shiftKey || event.offsetX < painter.left) model.scrollTo(model.scroll + (dy || dx));
    else if (Math.abs(dx) > Math.abs(dy)) model.pan(dx * painter.nsPerPixel);
    else model.zoom(Math.exp(dy / (event.ctrlKey && Math.abs(dy) < 50 ? 100 : 400)), painter.timeAt(event.offsetX));
    if (event.ctrlKey || before !== [model.from, model.to, model.scroll].join()) event.preventDefault();
    showTip();
    repaint();
  }, {passive: false});

  let drag = null;
  canvas.onpointerdown = event => {
    if (event.button !== 0) return;
    canvas.setPointerCapture(event.pointerId);
    drag = {x: event.clientX, y: event.clientY, from: model.from, scroll: model.scroll, onBar: event.offsetX > painter.right};
  };
  canvas.onpointermove = event => {
    if (!drag) return showTip(painter.at(event.offsetX, event.offsetY)?.text, event);
    const dx = event.clientX - drag.x, dy = event.clientY - drag.y;
    drag.moved ||= Math.hypot(dx, dy) > 3;
    if (!drag.moved) return;
    if (!drag.onBar) model.pan(drag.from - dx * painter.nsPerPixel - model.from);
    model.scrollTo(drag.scroll + dy * (drag.onBar ? model.topOf(model.places) / model.plotHeight : -1));
    repaint();
  };
  canvas.onpointerup = event => {
    const hit = drag && !drag.moved ? painter.at(event.offsetX, event.offsetY) : null;
    drag = null;
    if (hit?.window) model.show(...hit.window);
    if (hit?.place !== undefined) model.toggle(hit.place);
    repaint();
  };
  canvas.onpointercancel = () => drag = null;
  canvas.ondblclick = event => {
    const [from, to] = painter.at(event.offsetX, event.offsetY)?.span ?? [];
    if (to !== undefined) model.show(from - (to - from) / 4, to + (to - from) / 4);
    repaint();
  };

  let found = [], current = -1;
  element('search').oninput = ({target: {value}}) => {
    const result = model.find(value);
    [found, current, painter.chosen, painter.named] = [result.found, -1, null, value ? result.named : null];
    element('found').textContent = value ? `${found.length} found` : '';
    repaint();
  };
  element('search').onkeydown = event => {
    if (event.key !== 'Enter' || !found.length) return;
    const firstOnShow = firstWhere(found.length, i => found[i].row.start[found[i].index] >= model.from);
    current = (current < 0 ? firstOnShow : current + found.length + (event.shiftKey ? -1 : 1)) % found.length;
    model.reveal(painter.chosen = found[current]);
    element('found').textContent = `${current + 1} of ${found.length}`;
    repaint();
  };

  matchMedia('(prefers-color-scheme: dark)').onchange = () => { painter.readColors(); paintLegend(); repaint(); };
  addEventListener('resize', repaint);
  document.body.classList.add('ready');
  paintLegend();
  painter.paint();
  repaint();
}

const packed = document.getElementById('spans');
if (packed) unpack(packed.textContent).then(startTimeline);
