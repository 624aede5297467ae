// One run's particles, moving from generation to generation over two of the settings.

import { card, chooser, el, svg } from '../dom.js';
import { introduce } from '../format.js';
import { legend, plot } from '../plot.js';
import { suiting } from '../scales.js';

const FRAME_MILLISECONDS = 450;

/** Fitness, in the form of a setting. */
function fitnessAxis(scored) {
  const values = new Map(scored.map((evaluation) => [evaluation, [evaluation.fitness]]));
  return { name: 'fitness', isNumeric: true, values, scale: suiting(scored.map(({ fitness }) => fitness)) };
}

/** A particle has one place, so its layers count by their mean, or else by the first. */
function coordinate({ values, isNumeric }, evaluation) {
  const own = values.get(evaluation);
  return own && (isNumeric ? own.reduce((a, b) => a + b) / own.length : own[0]);
}

function axisLabel({ name, isLayered, isNumeric }) {
  return isLayered ? `${name}, ${isNumeric ? 'mean of the layers' : 'first layer'}` : name;
}

/** Draws the particles, and returns a function that moves them to a generation. */
function animate(chart, points, sign) {
  chart.dots('faint', points);
  const trails = chart.path('line trail', '');
  const dot = ({ particle }) => [particle, svg('circle', { class: 'particle', r: 4.5 })];
  const particles = new Map(points.map(dot));
  chart.node.append(...particles.values());
  const ring = chart.ring(points[0]);
  let shown = [];
  chart.tips(() => shown, introduce);

  return (generation, before) => {
    const at = (wanted) =>
      new Map(points.filter((point) => point.generation === wanted).map((point) => [point.particle, point]));
    const [now, earlier] = [at(generation), at(before)];
    const place = (point) => [chart.across(point.x), chart.down(point.y)];
    shown = [...now.values()];
    for (const [particle, circle] of particles) {
      circle.style.display = now.has(particle) ? '' : 'none';
      if (now.has(particle))
        circle.style.translate = place(now.get(particle))
          .map((pixels) => `${pixels}px`)
          .join(' ');
    }
    const moved = shown.filter((point) => earlier.has(point.particle));
    trails.setAttribute('d', moved.map((point) => `M${place(earlier.get(point.particle))}L${place(point)}`).join(''));
    const scored = points.filter((point) => point.generation <= generation && point.fitness != null);
    const [best] = scored.sort((a, b) => sign * (a.fitness - b.fitness));
    ring.style.display = best ? '' : 'none';
    if (best) place(best).forEach((pixels, axis) => ring.setAttribute(['cx', 'cy'][axis], pixels));
  };
}

/** A slider over the generations, with a button that plays them. At its end, it follows new ones. */
function player() {
  let [generations, moveTo, timer] = [[], null, null];
  const slider = el('input', {
    type: 'range',
    name: 'generation',
    'aria-label': 'Generation',
    min: 0,
    max: 0,
    oninput: update,
  });
  const button = el('button', { type: 'button', onclick: () => (timer ? pause() : play()) }, 'Play');
  const caption = el('output');
  const isAtEnd = () => slider.value === slider.max;
  function update() {
    caption.textContent = `generation ${generations[slider.value]}`;
    moveTo(generations[slider.value], generations[slider.value - 1]);
  }
  function pause() {
    [timer, button.textContent] = [clearInterval(timer), 'Play'];
  }
  function play() {
    if (isAtEnd()) slider.value = 0;
    const step = () => (isAtEnd() ? pause() : (slider.stepUp(), update()));
    [timer, button.textContent] = [setInterval(step, FRAME_MILLISECONDS), 'Pause'];
    update();
  }
  function load(latest, mover) {
    const follows = isAtEnd();
    [generations, moveTo, slider.max] = [latest, mover, latest.length - 1];
    if (follows) slider.value = slider.max;
    update();
  }
  return { node: el('div', { class: 'player' }, button, slider, caption), load };
}

export function swarmView() {
  const [runs, across, up] = ['run', 'x', 'y'].map((label) => chooser(label, () => view.show()));
  const frames = player();
  const layout = { id: 'swarm', title: 'The swarm', controls: [runs.node, across.node, up.node], footer: frames.node };
  const view = card(layout, ({ block, about, leader }, width) => {
    if (!block?.settings.length) return null;
    // Depth comes last, since most algorithms never change a particle's.
    const axes = [...block.settings.toSorted((a, b) => a.isDepth - b.isDepth), fitnessAxis(block.scored)];
    const names = axes.map(({ name }) => name);
    const [x, y] = [across, up].map((list, index) => axes[names.indexOf(list.offer(names, names[index]))]);
    const sampled = [...new Set(block.evaluations.map(({ run }) => run))];
    const run = runs.offer(
      sampled,
      sampled.find((run) => run === leader?.run),
    );
    const points = block.evaluations
      .filter((evaluation) => evaluation.run === run)
      .map((evaluation) => ({ ...evaluation, x: coordinate(x, evaluation), y: coordinate(y, evaluation) }))
      .filter((point) => point.x !== undefined && point.y !== undefined);

    const chart = plot({ width, height: 264, x: x.scale, y: y.scale, xLabel: axisLabel(x), yLabel: axisLabel(y) });
    frames.node.hidden = points.length === 0;
    if (points.length)
      frames.load([...new Set(points.map(({ generation }) => generation))], animate(chart, points, about.sign));
    const entries = [
      ['series-0 round', 'particles'],
      ['best round', block.sampling ? 'best of these so far' : 'best so far'],
      ['faint round', 'all generations'],
    ];
    return { body: [chart.node, legend(entries)], note: block.sampling };
  });
  return view;
}
