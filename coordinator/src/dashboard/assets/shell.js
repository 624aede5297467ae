// The frame around a search's page: the list of searches, and which of them is open.

import { badge, el, fill } from './dom.js';
import { count } from './format.js';
import { progressBar } from './views/summary.js';

/** What the address says after its `#`, which a browser sends to nobody. */
export function fragment() {
  return new URLSearchParams(location.hash.slice(1));
}

export function shell() {
  const list = el('nav', { 'aria-label': 'Searches' });
  const [status, extras, main] = [el('p', { id: 'status', role: 'status' }), el('div', { id: 'extras' }), el('main')];
  fill(document.body, el('aside', {}, el('header', {}, el('strong', {}, 'swarmtune'), status), list, extras), main);

  let listed;
  /** Lists `searches`, and marks the one that is `open`. */
  function showSearches(searches, open) {
    document.title = open ? `${open} · swarmtune` : 'swarmtune';
    // Rebuilding the links would take the keyboard's focus from them.
    if (listed === JSON.stringify([searches, open])) return;
    listed = JSON.stringify([searches, open]);
    const link = (search) => {
      const { done, total } = search.evaluations.total ? search.evaluations : search.final_trainings;
      return el(
        'a',
        { href: `#${new URLSearchParams({ search: search.name })}`, 'aria-current': search.name === open && 'page' },
        el('b', {}, search.name),
        progressBar(search),
        el('small', {}, `${count(done)} of ${count(total)}`),
        badge(search.state === 'running' && search.obstacle ? 'waiting' : search.state),
      );
    };
    fill(list, searches.map(link));
  }
  return { status, extras, main, showSearches };
}
