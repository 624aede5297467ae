// All the views of one search, on one page.

import { chooser, el } from './dom.js';
import { count } from './format.js';
import { bounds } from './scales.js';
import { settingsOf } from './settings.js';
import { confusionView } from './views/confusion.js';
import { curvesView } from './views/curves.js';
import { depthView } from './views/depth.js';
import { historyView } from './views/history.js';
import { networkView } from './views/network.js';
import { reconstructionsView } from './views/reconstructions.js';
import { scatterView } from './views/scatter.js';
import { runsView, summaryView } from './views/summary.js';
import { swarmView } from './views/swarm.js';
import { timelineView } from './views/timeline.js';
import { trialsView } from './views/trials.js';

/** One block's evaluations, with what the plots of a swarm share. */
function studied({ history, sample, evaluations: all }, about) {
  const [, reached] = bounds([0, ...sample.map(({ generation }) => generation)]);
  return {
    history,
    // Plots leave room for the generations to come, but not so much that those so far are lost.
    lastGeneration: Math.min(about.generations - 1, Math.max(10, 2 * reached)),
    evaluations: sample,
    scored: sample.filter(({ fitness }) => fitness != null),
    settings: settingsOf(sample, about),
    sampling: sample.length < all && `This shows a sample: ${count(sample.length)} of ${count(all)} evaluations.`,
  };
}

/** `findTrials` is as `trialsView` needs it. */
export function searchPage(findTrials) {
  let latest;
  const blocks = chooser('Show the search for block', () => showPlots());
  const [trials, timeline] = [trialsView(findTrials), timelineView()];
  const summary = summaryView();
  const plots = [
    [historyView(), swarmView()],
    [networkView()],
    [scatterView()],
    [depthView(), reconstructionsView()],
    [curvesView(), confusionView()],
    [runsView()],
  ];

  function showPlots() {
    const indices = [...latest.blocks.keys()];
    const block = latest.blocks[blocks.offer(indices, indices.at(-1))];
    const why = latest.about.has_common_scale
      ? ', which has the best fitness'
      : ": a stack's reconstruction errors cannot be compared between runs";
    const featured = latest.runs.length > 1 && `This is run ${latest.leader?.run ?? 0}${latest.leader ? why : ''}.`;
    const data = { ...latest, block: block && studied(block, latest.about), featured };
    for (const view of [summary, ...plots.flat()]) view.show(data);
  }
  const rows = [...plots, [trials], [timeline]].map((row) =>
    el(
      'div',
      { class: 'row' },
      row.map(({ node }) => node),
    ),
  );
  return {
    node: el('article', {}, summary.node, blocks.node, rows),
    /** Resolves once the table of trials has caught up. */
    showViews(views) {
      const hasChanged = JSON.stringify(views) !== JSON.stringify(latest);
      latest = views;
      if (hasChanged) showPlots();
      return trials.show(views);
    },
    showTimeline: timeline.show,
  };
}
