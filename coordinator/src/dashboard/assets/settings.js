// Finds the settings in a search's `params`, which may be any JSON.
//
// A list of objects is a list of layers: it gives one setting for its length, and one for each
// field, which has a value in every layer.

import { isObject } from './format.js';
import { categorical, linear, logarithmic } from './scales.js';

/** Calls `found(name, value, key)` for each value under `value`. A list's length has no key. */
function walk(value, name, key, found) {
  if (isObject(value)) {
    for (const [field, item] of Object.entries(value)) walk(item, name ? `${name}.${field}` : field, field, found);
  } else if (!Array.isArray(value)) {
    found(name, value, key);
  } else if (value.every(isObject)) {
    found(`${name} layers`, value.length, null);
    value.forEach((layer) => walk(layer, name, key, found));
  } else {
    value.forEach((item, index) => walk(item, `${name}[${index}]`, key, found));
  }
}

/** Undoes the short forms of auto-encoders' blocks, as far as any of them needs the long one. */
function spelledOut(blocks) {
  const copies = structuredClone(blocks);
  for (const [list, size] of [
    ['conv', 'kernel'],
    ['pool', 'size'],
  ]) {
    const layers = copies.flatMap((block) => block[list]);
    if (layers.some((layer) => layer.stride)) layers.forEach((layer) => (layer.stride ??= layer.size ?? 1));
    for (const key of [size, 'stride'].filter((key) => layers.some((layer) => isObject(layer[key])))) {
      for (const layer of layers.filter((layer) => !isObject(layer[key]))) {
        layer[key] = { width: layer[key], height: layer[key] };
      }
    }
  }
  return copies;
}

/**
 * The settings that differ among `evaluations`, which are of one block. Each has a `name`, a
 * `scale`, and `values`: a map from an evaluation to all the values that it has.
 */
export function settingsOf(evaluations, about) {
  // In a stack, the blocks before the last are settled.
  const searched = evaluations.map(({ params }) => (Array.isArray(params) ? params.at(-1) : params));
  const settings = new Map();
  (about.objective === 'fcae' ? spelledOut(searched) : searched).forEach((params, index) =>
    walk(params, '', '', (name, value, key) => {
      if (!settings.has(name)) settings.set(name, { name, key, isDepth: key === null, values: new Map() });
      const { values } = settings.get(name);
      values.set(evaluations[index], [...(values.get(evaluations[index]) ?? []), value]);
    }),
  );
  return [...settings.values()].flatMap((setting) => {
    const all = [...setting.values.values()].flat();
    if (all.every((value) => value === all[0])) return [];
    const isNumeric = all.every((value) => typeof value === 'number');
    const isLogarithmic = about.logarithmic.includes(setting.key) && all.every((value) => value > 0);
    const scale = !isNumeric ? categorical(all) : isLogarithmic ? logarithmic(all) : linear(all);
    return [{ ...setting, isNumeric, isLayered: all.length > setting.values.size, scale }];
  });
}
