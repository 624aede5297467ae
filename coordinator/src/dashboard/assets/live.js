// The dashboard: asks the coordinator for what the page shows, for as long as it is open.
//
// Invariant: the token is kept for this tab and this origin, port included, and is sent only in a
// header. A cookie would go to every other port of the host too.

import { el, fill } from './dom.js';
import { counted } from './format.js';
import { searchPage } from './search.js';
import { fragment, shell } from './shell.js';

const POLL_MILLISECONDS = 1000;
/** After a refresh, the page rests this many times as long, so that a large search is not slowed. */
const REST = 5;

class Unauthorised extends Error {}

async function api(path, parameters = {}) {
  const given = Object.entries(parameters).filter(([, value]) => value !== undefined);
  const headers = { Authorization: `Bearer ${sessionStorage.token}` };
  const response = await fetch(`api/${path}?${new URLSearchParams(given)}`, { headers }).catch(() => {
    throw new Error('not connected; `swarmtune report` saves these views');
  });
  if (response.ok) return response.json();
  throw new (response.status === 401 ? Unauthorised : Error)(await response.text());
}

/** Moves the token out of the address, where it would be bookmarked and copied along. */
function takeToken() {
  const parts = fragment();
  if (!parts.has('token')) return;
  // Anything else may be one of the cluster's own tokens, which must not travel over plain HTTP.
  if (/^swt-view-\w+$/.test(parts.get('token'))) sessionStorage.token = parts.get('token');
  parts.delete('token');
  history.replaceState(null, '', `#${parts}`);
}

function workerList(workers) {
  const item = ({ worker, device, trials }) =>
    el(
      'li',
      { title: device.model },
      el('b', {}, worker),
      el('small', {}, `${device.name}, ${trials} of ${counted(device.slots, 'slot')} busy`),
      device.fault && el('p', { class: 'error' }, device.fault),
    );
  return [el('h2', {}, workers.length ? 'Workers' : 'No worker is connected'), el('ul', {}, workers.map(item))];
}

const frame = shell();
/** The search that is on the page, and when it was last brought up to date. */
let opened;

function say(text, kind) {
  // A screen reader would read it out again.
  if (frame.status.textContent !== text) fill(frame.status, text).className = kind;
}

function showInstead(...message) {
  opened = null;
  fill(frame.main, el('div', { class: 'empty' }, message));
}

function openSearch(name) {
  const find = (query) => api('trials', { search: name, ...query }).catch(complain);
  opened = { name, page: searchPage(find), restUntil: 0 };
  fill(frame.main, opened.page.node);
}

async function refresh(search) {
  const [own, seen, started] = [opened, JSON.stringify(search), performance.now()];
  // While a search runs, its trials start and its bars grow though its counts stand still.
  const isStale = own.seen !== seen || search.state === 'running';
  const isDue = own.state !== search.state || (started >= own.restUntil && !document.hidden);
  if (own.isBusy || !isStale || !isDue) return;
  own.isBusy = true;
  try {
    await own.page.showViews(await api('views', { search: own.name }));
    own.page.showTimeline(await api('timeline', { search: own.name }));
    const ended = performance.now();
    Object.assign(own, { seen, state: search.state, restUntil: ended + REST * (ended - started) });
  } finally {
    own.isBusy = false;
  }
}

function complain(error) {
  if (!(error instanceof Unauthorised)) return say(error.message, 'trouble');
  delete sessionStorage.token;
  say('', '');
  frame.showSearches([]);
  fill(frame.extras);
  const command = el('code', {}, `swarmtune token --dashboard ${location.host}`);
  const tunnel = el('small', {}, 'Behind a tunnel or a proxy, give the port that the dashboard itself listens on.');
  showInstead(
    el('h1', {}, 'This dashboard needs its token'),
    el('p', {}, 'Open the link that this command prints:'),
    command,
    tunnel,
  );
}

async function poll() {
  takeToken();
  if (!sessionStorage.token) throw new Unauthorised();
  const { searches, workers } = await api('searches');
  const named = (name) => searches.find((search) => search.name === name);
  const running = searches.find(({ state }) => state === 'running');
  const search = named(fragment().get('search')) ?? named(opened?.name) ?? running ?? searches[0];
  say('live', 'live');
  frame.showSearches(searches, search?.name);
  fill(frame.extras, workerList(workers));
  if (!search) return showInstead(el('h1', {}, 'There are no searches yet'), el('code', {}, 'swarmtune submit SPEC'));
  if (search.name !== opened?.name) openSearch(search.name);
  refresh(search).catch(complain);
}

addEventListener('hashchange', () => poll().catch(complain));
for (;;) {
  await poll().catch(complain);
  // Without a token there is nothing to ask until a link brings one.
  const pause = sessionStorage.token
    ? (done) => setTimeout(done, POLL_MILLISECONDS)
    : (done) => addEventListener('hashchange', done, { once: true });
  await new Promise(pause);
}
