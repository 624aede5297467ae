// Numbers, times and candidates as people read them.

export function count(value) {
  return value.toLocaleString('en-US');
}

/** So many of something, as in "1 run" and "2,000 runs". */
export function counted(value, noun) {
  return `${count(value)} ${noun}${value === 1 ? '' : 's'}`;
}

/** A number to four significant digits, or nothing for none. */
export function figure(value, digits = 4) {
  if (value == null) return '';
  const size = Math.abs(value);
  if (size !== 0 && (size < 1e-3 || size >= 1e6)) return value.toExponential(digits - 1).replace(/\.?0*e\+?/, 'e');
  return String(size >= 10 ** digits ? Math.round(value) : Number(value.toPrecision(digits)));
}

export function percent(share) {
  return `${(100 * share).toFixed(2)}%`;
}

export function duration(seconds) {
  if (seconds == null) return '';
  const units = [
    [86400, 'd'],
    [3600, 'h'],
    [60, 'min'],
    [1, 's'],
    [1e-3, 'ms'],
    [1e-6, 'µs'],
  ];
  const [length, unit] = units.find(([length]) => seconds >= length) ?? units.at(-1);
  return `${figure(seconds / length, 3)} ${unit}`;
}

/** Seconds as a stopwatch shows them: "0:02.5", "1:10" or "26:00:00". */
export function stopwatch(seconds) {
  const [hours, minutes, rest] = [
    Math.floor(seconds / 3600),
    Math.floor(seconds / 60) % 60,
    Number((seconds % 60).toFixed(1)),
  ];
  const padded = (part) => (part < 10 ? `0${part}` : part);
  return hours ? `${hours}:${padded(minutes)}:${padded(rest)}` : `${minutes}:${padded(rest)}`;
}

/** A test result: its mean and deviation, or why there is none. */
export function accuracy(test) {
  if (!test) return '';
  if (test.accuracy == null) return `failed: ${test.error}`;
  return percent(test.accuracy) + (test.repeats.length > 1 ? ` ± ${(100 * test.std).toFixed(2)}` : '');
}

export function extent({ height, width, channels }) {
  return height * width === 1 ? count(channels) : `${height}×${width}×${channels}`;
}

export function isObject(value) {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** Any `params` on one line. */
export function describe(value) {
  const MOST = 12;
  const inner = (item) => (isObject(item) ? `(${describe(item)})` : describe(item));
  if (typeof value === 'number') return figure(value);
  if (isObject(value))
    return Object.entries(value)
      .map(([name, item]) => `${name} ${inner(item)}`)
      .join(', ');
  if (!Array.isArray(value)) return String(value);
  const items = [...value.slice(0, MOST).map(inner), ...(value.length > MOST ? ['…'] : [])];
  return isObject(value[0]) ? items.join(' ') : `[${items.join(', ')}]`;
}

/** Where an evaluation stands, what it tried and what came of it, for a tooltip. */
export function introduce({ run, generation, particle, params, fitness }) {
  const result = fitness == null ? 'no fitness' : `fitness ${figure(fitness)}`;
  return `${result}\nrun ${run}, generation ${generation}, particle ${particle}\n${describe(params)}`;
}

/** `text`, cut to so many characters. */
export function clipped(text, most) {
  const characters = [...text];
  return characters.length > most ? `${characters.slice(0, most - 1).join('')}…` : text;
}
