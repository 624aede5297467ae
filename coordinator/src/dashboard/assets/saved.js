// The report: the dashboard's views, over data that the file itself holds.

import { card, fill, table } from './dom.js';
import { count } from './format.js';
import { searchPage } from './search.js';
import { fragment, shell } from './shell.js';
import { PAGE_ROWS } from './views/trials.js';

/** Sorts and filters the trials that the file holds, as the store does for the dashboard. */
function finder({ trials, views }) {
  const all = views.blocks.reduce((sum, block) => sum + block.evaluations, 0);
  const note =
    trials.length < all &&
    `This file holds ${count(trials.length)} of the ${count(all)} evaluations: the best, and the first that failed. \`swarmtune trials\` prints them all.`;
  const key = (row, order) => (order === 'fitness' ? row.fitness && views.about.sign * row.fitness : row[order]);

  return async ({ order, reverse, offset, state, run, text }) => {
    const mentions = (row) =>
      [JSON.stringify(row.params), row.worker, row.error].join(' ').toLowerCase().includes(text.toLowerCase());
    const rows = trials.filter(
      (row) => row.state === (state ?? row.state) && row.run === (run ?? row.run) && mentions(row),
    );
    const compare = (a, b) => (a == null) - (b == null) || (reverse ? -1 : 1) * ((a > b) - (a < b));
    const latestBlockFirst = (a, b) => (order === 'fitness' ? b.block - a.block : 0);
    if (order !== 'place') rows.sort((a, b) => latestBlockFirst(a, b) || compare(key(a, order), key(b, order)));
    else if (reverse) rows.reverse();
    return { rows: rows.slice(offset, offset + PAGE_ROWS), matches: rows.length, note };
  };
}

function comparisonView() {
  return card({ id: 'comparison', title: 'Comparison' }, ({ header, rows, note }) => {
    const columns = header.map((title, index) => [
      title[0].toUpperCase() + title.slice(1),
      (row) => row[index],
      index ? null : 'name',
    ]);
    return { body: rows.length > 0 && table(columns, rows), note };
  });
}

const report = JSON.parse(document.getElementById('report').textContent);
const frame = shell();
const comparison = comparisonView();
fill(
  frame.status,
  `report of ${new Date(1000 * report.written).toLocaleString([], { dateStyle: 'medium', timeStyle: 'short' })}`,
);

function turnToChapter() {
  const summaries = report.chapters.map(({ views }) => views.summary);
  const chapter =
    report.chapters[
      Math.max(
        0,
        summaries.findIndex(({ name }) => name === fragment().get('search')),
      )
    ];
  const page = searchPage(finder(chapter));
  frame.showSearches(summaries, chapter.views.summary.name);
  // Several searches are read for how they compare, and a single one for itself.
  const leads = summaries.length > 1 && report.comparison.rows.length > 0;
  fill(frame.main, leads ? [comparison.node, page.node] : [page.node, comparison.node]);
  comparison.show(report.comparison);
  page.showViews(chapter.views);
  page.showTimeline(chapter.timeline);
}

addEventListener('hashchange', turnToChapter);
turnToChapter();
