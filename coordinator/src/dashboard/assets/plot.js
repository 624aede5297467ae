// Draws plots as SVG. A point is `{ x, y }`, in the units of the plot's scales, and may have a
// `nudge` to the right in pixels.

import { el, svg } from './dom.js';

/** The steps of the colour ramp: the classes `shade-0` and up. */
const SHADES = 8;
/** About the width of a character in a tick's label. */
export const CHARACTER = 6.5;

const tooltip = el('div', { id: 'tooltip', role: 'tooltip', hidden: true });

/** Shows `textAt(x, y)` beside the pointer while it is over `node`. */
export function explain(node, textAt) {
  node.addEventListener('pointermove', ({ clientX, clientY }) => {
    const { left, top } = node.getBoundingClientRect();
    tooltip.textContent = textAt(clientX - left, clientY - top) ?? '';
    tooltip.hidden = !tooltip.textContent;
    document.body.append(tooltip);
    const x = Math.min(clientX + 14, document.documentElement.clientWidth - tooltip.offsetWidth - 8);
    const y = clientY + 16 + tooltip.offsetHeight < innerHeight ? clientY + 16 : clientY - tooltip.offsetHeight - 8;
    tooltip.style.translate = `${x}px ${y}px`;
  });
  node.addEventListener('pointerleave', () => (tooltip.hidden = true));
}

export function picture(width, height, label, ...children) {
  return svg('svg', { width, height, viewBox: `0 0 ${width} ${height}`, role: 'img', 'aria-label': label }, children);
}

/** The class that colours a `share` from 0 to 1. */
export function shade(share) {
  return `shade-${Math.round((share || 0) * (SHADES - 1))}`;
}

/** An entry is `[class, text]`. */
export function legend(entries) {
  return el(
    'ul',
    { class: 'legend' },
    entries.map(([kind, text]) => el('li', {}, el('i', { class: kind }), text)),
  );
}

/** A legend's entries for the whole colour ramp. */
export function ramp(text) {
  return Array.from({ length: SHADES }, (_, step) => [`ramp shade-${step}`, step === SHADES - 1 && text]);
}

/** An empty plot with its axes, and the means to draw on it. */
export function plot({ width, height, x, y, xLabel, yLabel }) {
  const [top, bottom, right] = [24, height - 38, width - 12];
  const yTicks = y.ticks((bottom - top) / 30);
  const left = 12 + CHARACTER * Math.max(3, ...yTicks.map(([, label]) => label.length));
  const across = (value) => Number((left + x.at(value) * (right - left)).toFixed(1));
  const down = (value) => Number((bottom - y.at(value) * (bottom - top)).toFixed(1));
  const place = (point) => `${across(point.x) + (point.nudge ?? 0)} ${down(point.y)}`;
  const titled = (label, scale) => (scale.isLogarithmic ? `${label} (log scale)` : label);

  const node = picture(
    width,
    height,
    `${yLabel} by ${xLabel}`,
    yTicks.map(([value, label]) => [
      svg('path', { class: 'grid', d: `M${left} ${down(value)}H${right}` }),
      svg('text', { class: 'tick end', x: left - 7, y: down(value) + 4 }, label),
    ]),
    x
      .ticks((right - left) / 55)
      .map(([value, label]) => [
        svg('path', { class: 'axis', d: `M${across(value)} ${bottom}v4` }),
        svg('text', { class: 'tick middle', x: across(value), y: bottom + 17 }, label),
      ]),
    svg('path', { class: 'axis', d: `M${left} ${bottom}H${right}` }),
    svg('text', { class: 'label middle', x: (left + right) / 2, y: height - 4 }, titled(xLabel, x)),
    svg('text', { class: 'label', x: 0, y: 11 }, titled(yLabel, y)),
  );
  const path = (kind, d) => node.appendChild(svg('path', { class: kind, d }));
  const joined = (points) => (points.length ? `M${points.map(place).join('L')}h0` : '');

  return {
    node,
    across,
    down,
    path,
    line: (kind, points) => path(`line ${kind}`, joined(points)),
    area: (kind, points) => path(`area ${kind}`, joined(points)),
    /** One path holds them all, since thousands of elements would make the page slow. */
    dots: (kind, points) => path(`dots ${kind}`, [...new Set(points.map((point) => `M${place(point)}h0`))].join('')),
    /** Marks along the top edge, for points that have no `y`. */
    rug: (kind, points) =>
      path(`line thin ${kind}`, [...new Set(points.map((point) => `M${across(point.x)} ${top - 6}v6`))].join('')),
    ring: (point) => node.appendChild(svg('circle', { class: 'ring', cx: across(point.x), cy: down(point.y), r: 6 })),
    /** Shows `text(point)` for the one of `points()` that is nearest the pointer, within `reach`. */
    tips(points, text, reach = 24) {
      explain(node, (pointerX, pointerY) => {
        let [nearest, least] = [null, reach];
        for (const point of points()) {
          const distance = Math.hypot(across(point.x) + (point.nudge ?? 0) - pointerX, down(point.y) - pointerY);
          if (distance <= least) [nearest, least] = [point, distance];
        }
        return nearest && text(nearest);
      });
    },
  };
}

/** The width of each of `count` plots that are laid out in rows, none narrower than `least`. */
export function shareOf(width, count, least) {
  const GAP = 16;
  const most = Math.max(1, Math.floor((width + GAP) / (least + GAP)));
  const columns = Math.ceil(count / Math.ceil(count / most));
  return Math.floor((width + GAP) / columns - GAP);
}
