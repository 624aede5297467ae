// Which classes the best classifier takes for which.

import { card, svg } from '../dom.js';
import { clipped, count, counted, percent } from '../format.js';
import { CHARACTER, explain, picture } from '../plot.js';

/** The least side of a cell, in pixels, that has room for a class's name, and for a count. */
const [ROOM_FOR_NAME, ROOM_FOR_COUNT] = [11, 22];

function matrix(cells, classes, totals, width) {
  const names = classes.map((name) => clipped(name, 14));
  const longest = CHARACTER * Math.max(...new Set(names.map((name) => name.length)));
  const sideWith = (margin) => Math.min(44, (Math.min(width, 640) - margin - 2) / classes.length);
  const hasNames = sideWith(longest + 26) >= ROOM_FOR_NAME;
  const left = hasNames ? longest + 26 : 20;
  const side = sideWith(left);
  const isUpright = longest < side;
  const top = hasNames && isUpright ? 36 : left;
  const [size, centre] = [side * classes.length, (index) => (index + 0.5) * side];
  const turned = (x, y) => `translate(${x} ${y}) rotate(-90)`;

  const cell = ([truth, guess, many]) => {
    // The root keeps rare mistakes in sight.
    const strength = Math.sqrt(many / totals[truth]);
    const colour = truth === guess ? 'series-0' : 'wrong';
    const box = { x: left + guess * side, y: top + truth * side, width: side, height: side };
    const spot = { x: left + centre(guess), y: top + centre(truth) + 4 };
    return [
      svg('rect', { class: `cell ${colour}`, ...box, 'fill-opacity': 0.08 + 0.92 * strength }),
      side >= ROOM_FOR_COUNT &&
        svg('text', { class: `count middle ${strength > 0.7 ? 'inverse' : ''}`, ...spot }, many),
    ];
  };
  const labels = (name, index) => [
    svg('text', { class: 'tick end', x: left - 6, y: top + centre(index) + 4 }, name),
    isUpright
      ? svg('text', { class: 'tick middle', x: left + centre(index), y: top - 6 }, name)
      : svg('text', { class: 'tick', transform: turned(left + centre(index) + 4, top - 6) }, name),
  ];
  const node = picture(
    left + size + 1,
    top + size + 1,
    'Confusion matrix',
    svg('rect', { class: 'grid', x: left, y: top, width: size, height: size }),
    cells.map(cell),
    hasNames && names.map(labels),
    svg('text', { class: 'label middle', x: left + size / 2, y: 11 }, 'predicted class'),
    svg('text', { class: 'label middle', transform: turned(11, top + size / 2) }, 'true class'),
  );
  explain(node, (x, y) => {
    const [truth, guess] = [(y - top) / side, (x - left) / side].map(Math.floor);
    const many = cells.find((cell) => cell[0] === truth && cell[1] === guess)?.[2];
    return (
      many &&
      `${classes[truth]}, taken for ${classes[guess]}\n${count(many)} of ${count(totals[truth])} (${percent(many / totals[truth])})`
    );
  });
  return node;
}

export function confusionView() {
  return card({ id: 'confusion', title: 'Confusion matrix' }, ({ finals, about: { classes }, featured }, width) => {
    const training = finals.find(({ candidate, confusion }) => candidate === 0 && confusion.length);
    if (!training) return null;
    const totals = classes.map(() => 0);
    for (const [truth, , many] of training.confusion) totals[truth] += many;
    // With very many classes, a training does not record which wrong guess it made.
    const cells = training.confusion.filter(([, guess]) => guess < classes.length);
    const [worst] = cells.filter(([truth, guess]) => truth !== guess).sort((a, b) => b[2] - a[2]);
    return {
      body: matrix(cells, classes, totals, width),
      note: [
        `${counted(
          totals.reduce((a, b) => a + b),
          'test image',
        )}, in repeat ${training.repeat}.`,
        worst &&
          `The commonest mistake takes “${classes[worst[0]]}” for “${classes[worst[1]]}”, ${counted(worst[2], 'time')}.`,
        featured,
      ],
    };
  });
}
