// The evaluations as a table, to sort, filter and page through.

import { badge, card, chooser, el, table } from '../dom.js';
import { count, duration, figure } from '../format.js';
import { candidateCell } from './summary.js';

/** As many as the coordinator sends at once. */
export const PAGE_ROWS = 20;
const TYPING_MILLISECONDS = 250;

/** Each column's heading, cell and class, and the order that a click on it asks for. */
const COLUMNS = [
  ['Run', (row) => row.run, 'number', 'place'],
  ['Block', (row) => row.block, 'number'],
  ['Generation', (row) => row.generation, 'number', 'generation'],
  ['Particle', (row) => row.particle, 'number'],
  ['Fitness', (row) => figure(row.fitness), 'number', 'fitness'],
  ['State', (row) => badge(row.state === 'done' && row.reused ? 'reused' : row.state), null, 'state'],
  ['Candidate', candidateCell, 'long'],
  ['Worker', (row) => row.worker, 'name', 'worker'],
  ['Attempts', (row) => row.attempts, 'number', 'attempts'],
  ['Time', (row) => duration(row.seconds), 'number', 'seconds'],
];

/** `find(query)` resolves to the `rows` of a page, how many `matches` there are, and a `note`; or to nothing. */
export function trialsView(find) {
  const query = { order: 'fitness', reverse: false, offset: 0 };
  let views, latest, drawn, typing;

  async function ask(change = {}) {
    Object.assign(query, change);
    const any = (choice) => (choice === 'any' ? undefined : choice);
    const state = any(states.offer(['any', 'done', 'failed', 'running', 'queued']));
    const run = any(runs.offer(['any', ...(views.runs.length > 1 ? views.runs.keys() : [])]));
    const asked = (latest = find({ ...query, state, run, text: text.value.trim() }));
    const page = await asked;
    // A slow answer must not replace that of a later question.
    if (!page || asked !== latest || drawn === JSON.stringify([page, query])) return;
    drawn = JSON.stringify([page, query]);
    const focused = view.node.querySelector('th :focus')?.name;
    view.show(page);
    if (focused) view.node.querySelector(`th [name=${focused}]`).focus();
  }
  const refilter = () => ask({ offset: 0 });
  const [states, runs] = ['state', 'run'].map((label) => chooser(label, refilter));
  const oninput = () => (clearTimeout(typing), (typing = setTimeout(refilter, TYPING_MILLISECONDS)));
  const text = el('input', {
    type: 'search',
    name: 'text',
    placeholder: 'Worker, error or value',
    'aria-label': 'Filter',
    maxlength: 200,
    oninput,
  });
  const turner = (label, pages) =>
    el(
      'button',
      { type: 'button', onclick: () => ask({ offset: Math.max(0, query.offset + pages * PAGE_ROWS) }) },
      label,
    );
  const [previous, next, position] = [turner('Previous', -1), turner('Next', 1), el('output')];

  function column([title, cell, kind, order]) {
    if (!order) return [title, cell, kind];
    const onclick = () => ask({ order, reverse: query.order === order && !query.reverse, offset: 0 });
    // Fitness starts from the best, whichever way that lies.
    const descends = query.reverse !== (order === 'fitness' && views.about.sign < 0);
    const sorted = query.order === order && (descends ? 'descending' : 'ascending');
    return [el('button', { type: 'button', name: order, onclick }, title), cell, kind, { 'aria-sort': sorted }];
  }

  const footer = el('div', { class: 'pager' }, position, previous, next);
  const view = card(
    { id: 'trials', title: 'Trials', controls: [states.node, runs.node, text], footer },
    ({ rows, matches, note }) => {
      if (views.summary.evaluations.total === 0) return null;
      position.textContent = matches
        ? `${count(query.offset + 1)}–${count(query.offset + rows.length)} of ${count(matches)}`
        : 'No trial matches';
      [previous.disabled, next.disabled] = [query.offset === 0, query.offset + rows.length >= matches];
      const columns = COLUMNS.filter(([title]) => title !== 'Block' || views.blocks.length > 1);
      return { body: table(columns.map(column), rows), note };
    },
  );
  return { node: view.node, show: (shown) => ((views = shown), ask()) };
}
