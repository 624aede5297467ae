// A search at a glance, and the result of each of its runs.

import { badge, card, el, fill, table } from '../dom.js';
import { accuracy, count, counted, describe, extent, figure, percent } from '../format.js';

/** A candidate in a table, above whatever else its trial left. */
export function candidateCell({ params, metrics, folder, error }) {
  const left = [metrics && describe(metrics), folder].filter(Boolean).map((text) => el('p', { class: 'note' }, text));
  return [describe(params), left, error && el('p', { class: 'error' }, error)];
}

export function progressBar({ name, state, evaluations, final_trainings: finals }) {
  const [value, max] = [evaluations.done + finals.done, evaluations.total + finals.total];
  return el('progress', { class: state, value, max, 'aria-label': `Progress of ${name}` });
}

function tile(label, value, detail) {
  return el('div', { class: 'tile' }, el('dt', {}, label), el('dd', {}, el('b', {}, value), el('small', {}, detail)));
}

/** The mean over the runs, once every run has an accuracy. */
function accuracyTile({ summary: { final_trainings: finals }, runs }) {
  const means = runs.map((run) => run.test?.accuracy);
  if (means.some((mean) => mean == null)) {
    return tile('Test accuracy', '–', `${count(finals.done)} of ${counted(finals.total, 'final training')} ended`);
  }
  const [many, what] = runs.length > 1 ? [runs.length, 'run'] : [runs[0].test.repeats.length, 'repeat'];
  return tile(
    'Test accuracy',
    percent(means.reduce((a, b) => a + b) / means.length),
    many > 1 ? `mean of ${counted(many, what)}` : 'of one training',
  );
}

export function summaryView() {
  const node = el('section', { id: 'summary' });
  function show(views) {
    const { summary, about, leader } = views;
    const { total, done, trained, reused, failed } = summary.evaluations;
    const facts = [
      `[${about.objective}]`,
      total > 0 &&
        `${about.algorithm}, ${counted(about.population, 'particle')} × ${counted(about.generations, 'generation')}`,
      counted(views.runs.length, 'run'),
      about.shape && `${extent(about.shape)} images`,
    ];
    const source = leader ? `run ${leader.run}, generation ${leader.generation}` : 'no result yet';
    fill(
      node,
      el('header', {}, el('h1', {}, summary.name), badge(summary.state)),
      el('p', { class: 'note' }, facts.filter(Boolean).join(' · ')),
      summary.obstacle && el('p', { class: `notice ${summary.state}` }, summary.obstacle),
      el(
        'dl',
        { class: 'tiles' },
        total > 0 && [
          tile('Evaluations', `${count(done)} of ${count(total)}`, progressBar(summary)),
          tile('Trained', count(trained), `${count(reused)} reused, ${count(failed)} failed`),
          tile('Best fitness', leader ? figure(leader.fitness) : '–', source),
        ],
        summary.final_trainings.total > 0 && accuracyTile(views),
      ),
    );
  }
  return { node, show };
}

export function runsView() {
  return card({ id: 'runs', title: 'Results' }, ({ runs, summary }) => {
    const rows = runs.flatMap(({ run, best, test, baselines }) => [
      ...(best ? [{ run, ...best, test }] : []),
      ...baselines.filter((baseline) => baseline.test).map((baseline) => ({ ...baseline, isBaseline: true })),
    ]);
    const columns = [
      ['Run', (row) => row.run, 'number'],
      ['Best candidate', (row) => [row.isBaseline && 'baseline: ', candidateCell(row)], 'long'],
      ['Fitness', (row) => figure(row.fitness), 'number'],
      summary.final_trainings.total > 0 && ['Test accuracy', (row) => accuracy(row.test), 'number'],
    ];
    return rows.length > 0 && { body: table(columns.filter(Boolean), rows, (row) => row.isBaseline && 'muted') };
  });
}
