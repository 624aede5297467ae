// What each worker's devices did for the search, and when.

import { card, svg } from '../dom.js';
import { clipped, count, counted, duration, stopwatch } from '../format.js';
import { CHARACTER, explain, legend, picture } from '../plot.js';

/** Each way that an attempt can stand, with its colour. Later ones are drawn over earlier ones. */
const OUTCOMES = {
  finished: ['series-0', 'search trial'],
  final: ['series-2', 'final training'],
  running: ['series-1', 'running'],
  returned: ['faint', 'handed back'],
  superseded: ['faint', 'superseded'],
  invalid: ['series-3', 'no fitness'],
  lost: ['wrong', 'lost'],
  crashed: ['wrong', 'crashed'],
};
const MOST_ROWS = 16;
/** Seconds between the ticks. */
const TICK_STEPS = [
  0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600, 43200, 86400, 604800, 2592000,
];

/**
 * Measures time from the first of `spans`, which are in order, and leaves out the long breaks in
 * which nothing ran: a search that is resumed next day would otherwise be two slivers.
 */
function workingClock(spans) {
  const breaks = [];
  let busyUntil = spans[0].start;
  for (const { start, end } of spans) {
    if (start - busyUntil > 60) breaks.push({ from: busyUntil, length: start - busyUntil });
    busyUntil = Math.max(busyUntil, end);
  }
  const at = (time) =>
    breaks.reduce((sum, { from, length }) => sum - (time > from ? length : 0), time - spans[0].start);
  return { at, breaks, length: Math.max(at(busyUntil), 0.1) };
}

/**
 * Gives each span the row that has been free longest, much as a device gives it a slot. A slot asks
 * for its next trial while its last result is still on its way, so a little overlap is let pass.
 */
function stacked(spans, mostRows) {
  const ends = [];
  const rows = spans.map((span) => {
    const earliest = Math.min(...ends);
    const fits = earliest <= span.start + 0.3 * (span.end - span.start);
    const row = fits || ends.length === mostRows ? ends.indexOf(earliest) : ends.length;
    ends[row] = Math.max(span.end, ends[row] ?? 0);
    return { ...span, row };
  });
  return { rows, depth: Math.max(ends.length, 1) };
}

function spanText({ outcome, attempts, run, generation, start, end }, { worker, device }) {
  const what =
    attempts > 1
      ? counted(attempts, 'attempt')
      : outcome === 'final'
        ? `run ${run}`
        : `run ${run}, generation ${generation}`;
  return `${OUTCOMES[outcome][1]}: ${what}\n${worker}, ${device}\n${duration(end - start)} from ${new Date(1000 * start).toLocaleString()}`;
}

function chartOf({ lanes, is_merged: isMerged }, width) {
  const clock = workingClock(lanes.flatMap(({ spans }) => spans).sort((a, b) => a.start - b.start));
  const names = lanes.map(({ worker, device }) => `${clipped(worker, width < 500 ? 9 : 24)} ${device}`);
  const left = 14 + CHARACTER * Math.max(...names.map((name) => name.length));
  const across = (seconds) => left + (seconds / clock.length) * (width - left - 24);

  let bottom = 0;
  const [bars, labels] = [[], []];
  lanes.forEach((lane, index) => {
    const { rows, depth } = stacked(lane.spans, isMerged ? 1 : MOST_ROWS);
    const pitch = Math.max(4, Math.min(18, 40 / depth));
    for (const span of rows) {
      const [x, right] = [span.start, span.end].map((time) => across(clock.at(time)));
      // A hair's gap tells one attempt from the next.
      bars.push({
        span,
        lane,
        x,
        y: bottom + span.row * pitch,
        width: Math.max(1, right - x - (isMerged ? 0 : 1)),
        height: pitch - 1,
      });
    }
    labels.push(svg('text', { class: 'tick end', x: left - 8, y: bottom + (depth * pitch) / 2 + 3 }, names[index]));
    bottom += depth * pitch + 8;
  });

  const step = TICK_STEPS.find((step) => across(step) - left >= 70) ?? clock.length;
  const ticks = Array.from({ length: Math.floor(clock.length / step) + 1 }, (_, index) => index * step);
  const outline = ({ x, y, width, height }) =>
    `M${x.toFixed(1)} ${y}h${width.toFixed(1)}v${height}h${-width.toFixed(1)}z`;
  const byOutcome = Map.groupBy(bars, ({ span }) => span.outcome);
  const present = Object.keys(OUTCOMES).filter((outcome) => byOutcome.has(outcome));
  const node = picture(
    width,
    bottom + 18,
    'Attempts by worker and time',
    ticks.map((tick) => [
      svg('path', { class: 'grid', d: `M${across(tick)} 0V${bottom}` }),
      svg('text', { class: 'tick middle', x: across(tick), y: bottom + 13 }, stopwatch(tick)),
    ]),
    present.map((outcome) =>
      svg('path', { class: `area solid ${OUTCOMES[outcome][0]}`, d: byOutcome.get(outcome).map(outline).join('') }),
    ),
    clock.breaks.map(({ from }) => svg('path', { class: 'break', d: `M${across(clock.at(from))} 0V${bottom}` })),
    labels,
  );
  explain(node, (x, y) => {
    const bar = bars.findLast(
      (bar) => x >= bar.x - 1 && x <= bar.x + bar.width + 1 && y >= bar.y && y <= bar.y + bar.height + 1,
    );
    return bar && spanText(bar.span, bar.lane);
  });
  return { body: [node, legend(present.map((outcome) => OUTCOMES[outcome]))], breaks: clock.breaks };
}

export function timelineView() {
  return card({ id: 'timeline', title: 'What each worker did' }, (timeline, width) => {
    const { lanes, devices, attempts, is_merged: isMerged } = timeline;
    if (!lanes.length) return null;
    const { body, breaks } = chartOf(timeline, width);
    const idle = breaks.reduce((sum, { length }) => sum + length, 0);
    const note = [
      `${counted(attempts, 'attempt')} on ${counted(devices, 'device')}.`,
      lanes.length < devices && `The ${count(lanes.length)} with the most attempts are shown.`,
      isMerged && 'Attempts that began close together share a bar.',
      idle > 0 && `Dashed lines stand for breaks in which nothing ran, ${duration(idle)} in all.`,
    ];
    return { body, note };
  });
}
