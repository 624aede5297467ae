// How the final trainings learned.

import { card, el } from '../dom.js';
import { clipped, count, describe, figure, percent } from '../format.js';
import { legend, plot, shareOf } from '../plot.js';
import { linear, suiting } from '../scales.js';

const SERIES = 6;

const errorScale = (errors) => linear([0, ...errors], { label: (share) => `${figure(100 * share)}%` });
const isClassifier = (training) => training.repeat != null;

/** What is plotted, from which trainings, on what scale, and how a value reads. */
const MEASURES = [
  { label: 'training loss', key: 'loss', of: isClassifier, scale: suiting, read: figure },
  { label: 'test error', key: 'test_error', of: isClassifier, scale: errorScale, read: percent },
  {
    label: "auto-encoder's loss",
    key: 'loss',
    of: (training) => !isClassifier(training),
    scale: suiting,
    read: figure,
  },
];

const colourOf = ({ candidate }) => `series-${candidate % SERIES}`;
const nameOf = ({ candidate, params }) => (candidate === 0 ? 'the best' : `baseline: ${clipped(describe(params), 60)}`);

export function curvesView() {
  return card({ id: 'curves', title: 'Learning curves' }, ({ finals, featured }, width) => {
    const curveOf = (training, key) =>
      training.curve.map((point) => ({ x: point.step, y: point[key], training })).filter(({ y }) => y != null);
    const measures = MEASURES.map((measure) => {
      const curves = finals.filter(measure.of).map((training) => curveOf(training, measure.key));
      return { ...measure, curves: curves.filter((curve) => curve.length) };
    }).filter(({ curves }) => curves.length);
    if (!measures.length) return null;

    const plots = measures.map(({ label, scale, read, curves }) => {
      const points = curves.flat();
      const [x, y] = [linear([0, ...points.map(({ x }) => x)]), scale(points.map(({ y }) => y))];
      const chart = plot({
        width: shareOf(width, measures.length, 280),
        height: measures.length > 2 ? 165 : 230,
        x,
        y,
        xLabel: 'step',
        yLabel: label,
      });
      // The best is drawn last, and so on top.
      for (const curve of curves.toReversed()) chart.line(`thin ${colourOf(curve[0].training)}`, curve);
      chart.tips(
        () => points,
        ({ x, y, training }) => `${label} ${read(y)} at step ${count(x)}\n${nameOf(training)}`,
      );
      return chart.node;
    });
    const entries = new Map(
      finals.map((training) => [training.candidate, [`${colourOf(training)} stroke`, nameOf(training)]]),
    );
    return {
      body: [el('div', { class: 'plots' }, plots), legend([...entries.values()])],
      note: [finals.some(({ repeat }) => repeat > 0) && 'Each repeat has a line.', featured],
    };
  });
}
