// The best fitness by generation, with its spread over the runs.

import { card } from '../dom.js';
import { counted, figure } from '../format.js';
import { legend, plot } from '../plot.js';
import { linear, suiting } from '../scales.js';

export function historyView() {
  return card({ id: 'history', title: 'Best fitness by generation' }, ({ block, about, runs }, width) => {
    if (!block?.history.length) return null;
    const { history, scored } = block;
    const series = (key) => history.map((point) => ({ ...point, x: point.generation, y: point[key] }));
    const [best, median, worst] = ['best', 'median', 'worst'].map(series);
    const tried = scored.map(({ generation, fitness }) => ({ x: generation, y: fitness }));

    const x = linear([0, block.lastGeneration]);
    const y = suiting([...best, ...worst, ...tried].map((point) => point.y));
    const chart = plot({ width, height: 300, x, y, xLabel: 'generation', yLabel: 'fitness' });
    const entries = [['series-0 stroke', runs.length > 1 ? 'median run' : 'best so far']];
    chart.dots('faint', tried);
    if (runs.length > 1) {
      chart.area('series-0', [...best, ...worst.toReversed()]);
      entries.push(['series-0 pale', 'best to worst run']);
    }
    chart.line('series-0', median);
    const spread = (point) =>
      point.runs > 1
        ? `median ${figure(point.median)} of ${counted(point.runs, 'run')}\nbest ${figure(point.best)}, worst ${figure(point.worst)}`
        : `best so far ${figure(point.best)}`;
    chart.tips(
      () => median,
      (point) => `generation ${point.generation}\n${spread(point)}`,
      Infinity,
    );
    return {
      body: [chart.node, legend([...entries, ['faint round', 'evaluations']])],
      note: [
        `${about.sign > 0 ? 'Lower' : 'Higher'} is better.`,
        block.sampling && `${block.sampling} The line counts them all.`,
      ],
    };
  });
}
