// Fitness against each setting.

import { card, chooser, el } from '../dom.js';
import { introduce } from '../format.js';
import { legend, plot, ramp, shade, shareOf } from '../plot.js';
import { bounds, suiting } from '../scales.js';

const PLOTS_AT_ONCE = 12;

/** Spreads the dots of a setting that has few values, which would otherwise hide each other. */
function spread(points) {
  const reach = new Set(points.map(({ x }) => x)).size <= 8 ? 7 : 0;
  // Multiples of the golden ratio fill an interval evenly, and alike in every drawing.
  return points.map((point, index) => ({ ...point, nudge: Math.round(reach * (2 * ((index * 0.618034) % 1) - 1)) }));
}

export function scatterView() {
  const pages = chooser('settings', () => view.show());
  const layout = { id: 'scatter', title: 'Fitness against each setting', controls: [pages.node] };
  const view = card(layout, ({ block, about }, width) => {
    if (!block?.settings.length || !block.scored.length) return null;
    const { settings, scored, sampling } = block;
    const failed = block.evaluations.filter(({ has_failed }) => has_failed);
    const starts = [...settings.keys()].filter((index) => index % PLOTS_AT_ONCE === 0);
    const ranges = starts.map((start) => `${start + 1}–${Math.min(start + PLOTS_AT_ONCE, settings.length)}`);
    const start = starts[ranges.indexOf(pages.offer(ranges))];
    const shown = settings.slice(start, start + PLOTS_AT_ONCE);

    const y = suiting(scored.map(({ fitness }) => fitness));
    const [, last] = bounds(scored.map(({ generation }) => generation));
    const best = scored.reduce((a, b) => (about.sign * (b.fitness - a.fitness) < 0 ? b : a));
    const size = { width: shareOf(width, shown.length, 205), height: shown.length > 2 ? 210 : 280 };
    const plots = shown.map(({ name, scale, values }) => {
      const chart = plot({ ...size, x: scale, y, xLabel: name, yLabel: 'fitness' });
      const pointsOf = (evaluation) =>
        (values.get(evaluation) ?? []).map((x) => ({ x, y: evaluation.fitness, evaluation }));
      const points = spread(scored.flatMap(pointsOf));
      const byAge = Map.groupBy(points, ({ evaluation }) => shade(evaluation.generation / last));
      for (const kind of [...byAge.keys()].sort())
        chart.dots(scored.length > 200 ? `${kind} small` : kind, byAge.get(kind));
      chart.rug('wrong', failed.flatMap(pointsOf));
      pointsOf(best).forEach(chart.ring);
      chart.tips(
        () => points,
        ({ evaluation }) => introduce(evaluation),
      );
      return chart.node;
    });
    const entries = [...ramp(`generation 0 to ${last}`), ['best round', sampling ? 'best of these' : 'best']];
    if (failed.length) entries.push(['wrong upright', 'failed']);
    return {
      body: [el('div', { class: 'plots' }, plots), legend(entries)],
      note: [shown.some(({ isLayered }) => isLayered) && 'A candidate has a dot for each of its layers.', sampling],
    };
  });
  return view;
}
