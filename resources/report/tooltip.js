'use strict';

const tip = document.getElementById('tip');

/** Shows plain text beside the pointer, or hides the tooltip if there is none. */
function showTip(text, event) {
  tip.hidden = !text;
  if (!text) return;
  tip.textContent = text;
  const beside = (at, size, room) => Math.max(0, at + 14 + size > room ? at - 14 - size : at + 14) + 'px';
  tip.style.left = tip.style.top = 0;
  const {width, height} = tip.getBoundingClientRect();
  tip.style.left = beside(event.clientX, width, innerWidth - 20);
  tip.style.top = beside(event.clientY, height, innerHeight);
}

// While capturing, so that the timeline's own tooltip comes later.
addEventListener('pointermove', event => showTip(event.target.dataset?.tip, event), true);
addEventListener('scroll', () => showTip());
