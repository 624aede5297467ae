// A scale places values between 0 and 1 with `at`, and offers about so many `ticks`, each a value
// with its label.

import { clipped, figure } from './format.js';

/** The room that a scale leaves beyond its outermost values. */
const MARGIN = 0.04;

export function bounds(values) {
  return values.reduce(([low, high], value) => [Math.min(low, value), Math.max(high, value)], [Infinity, -Infinity]);
}

/** The multiples of 1, 2 or 5 times a power of ten that give at most about `wanted` steps. */
function roundSteps(low, high, wanted, smallest = 0) {
  const rough = Math.max((high - low) / wanted, smallest);
  const step = [1, 2, 5, 10]
    .map((factor) => factor * 10 ** Math.floor(Math.log10(rough)))
    .find((step) => step >= rough);
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, index) => (first + index) * step);
}

/** With `tight`, it ends exactly at the outermost values. */
export function linear(values, { label = (value) => figure(value, 6), tight = false } = {}) {
  let [low, high] = values.length ? bounds(values) : [0, 1];
  const margin = low === high ? Math.abs(low) / 10 || 1 : tight ? 0 : MARGIN * (high - low);
  [low, high] = [low - margin, high + margin];
  const smallest = !tight && values.every(Number.isInteger) ? 1 : 0;
  return {
    at: (value) => (value - low) / (high - low),
    ticks: (wanted) => roundSteps(low, high, wanted, smallest).map((value) => [value, label(value)]),
  };
}

/** A zero has no place on it, and is drawn at its lower end. */
export function logarithmic(values) {
  const positive = values.filter((value) => value > 0);
  const [low, high] = bounds(positive);
  const powers = linear(positive.map(Math.log10));
  const at = (value) => (value > 0 ? powers.at(Math.log10(value)) : 0);
  function ticks(wanted) {
    const [first, last] = [low, high].map(Math.log10);
    if (high < 3 * low)
      return linear(positive)
        .ticks(wanted)
        .filter(([value]) => at(value) > 0);
    const factors = [
      [1, 1.5, 2, 3, 5, 7],
      [1, 2, 5],
      [1, 3],
    ].find((some) => some.length * (last - first) <= wanted + 1) ?? [1];
    const decades = roundSteps(Math.floor(first), Math.ceil(last), wanted + 2, 1);
    const round = decades.flatMap((power) => factors.map((factor) => factor * 10 ** power));
    return round.filter((value) => at(value) >= 0 && at(value) <= 1).map((value) => [value, figure(value)]);
  }
  return { at, ticks, isLogarithmic: true };
}

export function categorical(values) {
  const names = [...new Set(values.map(String))].sort();
  const ticks = (wanted) =>
    names
      .filter((_, index) => index % Math.ceil(names.length / (2 * wanted)) === 0)
      .map((name) => [name, clipped(name, 10)]);
  return { at: (value) => (names.indexOf(String(value)) + 0.5) / names.length, ticks };
}

/** For losses and fitnesses: logarithmic where they are never negative, and span a wide range. */
export function suiting(values) {
  const [low, high] = bounds(values.filter((value) => value !== 0));
  return low > 0 && high > 6 * low ? logarithmic(values) : linear(values);
}
