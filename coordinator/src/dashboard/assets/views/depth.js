// How many layers the particles have, generation by generation.

import { card, el } from '../dom.js';
import { counted } from '../format.js';
import { legend, plot, shade, shareOf } from '../plot.js';
import { linear } from '../scales.js';

/** A bar for each generation, divided among the depths. */
function depthPlot({ name, values }, lastGeneration, width) {
  const depths = [...new Set([...values.values()].flat())].sort((a, b) => a - b);
  const colour = (depth) => shade(depths.indexOf(depth) / (depths.length - 1));
  const generations = [...Map.groupBy(values.keys(), ({ generation }) => generation)].sort(([a], [b]) => a - b);
  const half = 0.42 * (generations.length > 1 ? Math.floor(generations.at(-1)[0] / (generations.length - 1)) : 1);
  const x = linear([-1.2 * half, lastGeneration + 1.2 * half], { tight: true });
  const y = linear([0, 1], { label: (share) => `${Math.round(100 * share)}%`, tight: true });
  const ticks = (wanted) => x.ticks(wanted).filter(([generation]) => Number.isInteger(generation));
  const chart = plot({
    width,
    height: 220,
    x: { ...x, ticks },
    y,
    xLabel: 'generation',
    yLabel: `share of particles, by ${name}`,
  });

  const bars = generations.map(([generation, particles]) => {
    const [left, right] = [generation - half, generation + half];
    const lines = [`generation ${generation}`];
    let low = 0;
    for (const depth of depths) {
      const many = particles.filter((evaluation) => values.get(evaluation)[0] === depth).length;
      const high = low + many / particles.length;
      if (many === 0) continue;
      chart.area(
        `solid ${colour(depth)}`,
        [
          [left, low],
          [right, low],
          [right, high],
          [left, high],
        ].map(([x, y]) => ({ x, y })),
      );
      lines.push(`${counted(many, 'particle')} with ${counted(depth, 'layer')}`);
      low = high;
    }
    return { x: generation, y: 0.5, text: lines.join('\n') };
  });
  chart.tips(
    () => bars,
    ({ text }) => text,
    Infinity,
  );
  return el('div', {}, chart.node, legend(depths.map((depth) => [colour(depth), counted(depth, 'layer')])));
}

export function depthView() {
  return card({ id: 'depth', title: 'Depth across the swarm' }, ({ block }, width) => {
    const depths = block?.settings.filter(({ isDepth }) => isDepth) ?? [];
    const plots = depths.map((depth) => depthPlot(depth, block.lastGeneration, shareOf(width, depths.length, 300)));
    return depths.length > 0 && { body: el('div', { class: 'plots' }, plots), note: block.sampling };
  });
}
