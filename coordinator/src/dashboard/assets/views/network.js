// The best candidate's networks, layer by layer.

import { card, el, svg } from '../dom.js';
import { count, describe, extent, figure, isObject } from '../format.js';
import { picture } from '../plot.js';

/** A layer that leaves its input's shape alone is named under the layer before it. */
const RIDERS = {
  centre: () => 'centred',
  relu: () => 'ReLU',
  batch_norm: () => 'batch norm',
  dropout: ({ rate }) => `dropout ${figure(rate)}`,
};
const KINDS = {
  conv: ['conv', 'series-0'],
  conv_transpose: ['deconv', 'series-3'],
  max_pool: ['max-pool', 'series-1'],
  average_pool: ['mean-pool', 'series-1'],
  upsample: ['upsample', 'series-1'],
  dense: ['dense', 'series-2'],
};

/** A box whose face grows with the maps' side, and whose thickness with their number. */
function slab(colour, { height, width, channels }, input) {
  const [WIDTH, HEIGHT] = [76, 96];
  const isFlat = height * width === 1;
  const tall = isFlat ? Math.min(84, 8 + 8 * Math.log2(channels)) : 64 * Math.sqrt(height / input.height);
  const deep = isFlat ? 4 : 24 * Math.sqrt(width / input.width);
  const thick = isFlat ? 7 : Math.min(44, 2 + 2.6 * Math.sqrt(channels));
  const [x, y] = [(WIDTH - thick - deep) / 2, (HEIGHT - tall + deep) / 2];
  const faces = {
    front: `M${x} ${y}h${thick}v${tall}h${-thick}z`,
    top: `M${x} ${y}l${deep} ${-deep}h${thick}l${-deep} ${deep}z`,
    side: `M${x + thick} ${y}l${deep} ${-deep}v${tall}l${-deep} ${deep}z`,
  };
  const drawn = Object.entries(faces).map(([face, d]) => svg('path', { class: `face ${face} ${colour}`, d }));
  return picture(WIDTH, HEIGHT, extent({ height, width, channels }), drawn);
}

function layerName({ kind, window }) {
  const name = KINDS[kind]?.[0] ?? kind;
  return window ? `${name} ${window.rows.size}×${window.columns.size}` : name;
}

function diagram(title, steps) {
  const item = ({ shape, name, lines }) =>
    el(
      'li',
      {},
      shape,
      el('b', {}, name),
      lines.map((line) => el('small', {}, line)),
    );
  return [el('h3', {}, title), el('ol', { class: 'network' }, steps.map(item))];
}

function networkDiagram({ loss, input, stages, weights }) {
  const steps = [{ shape: slab('faint', input, input), name: 'input', lines: [extent(input)] }];
  for (const { layer, output } of stages) {
    if (layer.kind in RIDERS) steps.at(-1).lines.push(RIDERS[layer.kind](layer));
    else
      steps.push({
        shape: slab(KINDS[layer.kind]?.[1], output, input),
        name: layerName(layer),
        lines: [extent(output)],
      });
  }
  return diagram(`${loss === 'reconstruction' ? 'Auto-encoder' : 'Classifier'}, ${count(weights)} weights`, steps);
}

/** A program's network is its own, so only the lists of layers in its `params` can be drawn. */
function listDiagrams(params) {
  const lists = Object.entries(params).filter(([, value]) => Array.isArray(value) && isObject(value[0]));
  const shape = { height: 1, width: 1, channels: 128 };
  const step = (layer, index) => ({
    shape: slab('series-2', shape),
    name: `layer ${index + 1}`,
    lines: describe(layer).split(', '),
  });
  return lists.map(([name, layers]) => diagram(name, layers.map(step)));
}

export function networkView() {
  return card({ id: 'network', title: 'The best architecture' }, ({ networks, runs, leader, featured }) => {
    const body = networks.length ? networks.map(networkDiagram) : listDiagrams(runs[leader?.run]?.best?.params ?? {});
    return body.length > 0 && { body, note: featured };
  });
}
