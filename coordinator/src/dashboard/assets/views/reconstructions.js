// Images beside what the best auto-encoder makes of them.

import { card, el } from '../dom.js';

/** Image `index` of `hex`, which holds `[image][channel][row][column]`. */
function canvasOf(hex, index, { channels, height, width }, label) {
  const image = new ImageData(width, height);
  const byte = (at) => parseInt(hex.slice(2 * at, 2 * at + 2), 16);
  for (let pixel = 0; pixel < width * height; pixel++) {
    const plane = (colour) => byte((index * channels + (channels >= 3 ? colour : 0)) * width * height + pixel);
    image.data.set([plane(0), plane(1), plane(2), 255], 4 * pixel);
  }
  const canvas = el('canvas', { width, height, role: 'img', 'aria-label': `${label} ${index + 1}` });
  canvas.getContext('2d').putImageData(image, 0, 0);
  return canvas;
}

export function reconstructionsView() {
  return card({ id: 'reconstructions', title: 'Originals and reconstructions' }, ({ finals, featured }) => {
    const found = finals.find((training) => training.reconstructions);
    if (!found) return null;
    const { shape, originals, copies } = found.reconstructions;
    const length = originals.length / (2 * shape.channels * shape.height * shape.width);
    const pair = (_, index) =>
      el('div', {}, canvasOf(originals, index, shape, 'Original'), canvasOf(copies, index, shape, 'Reconstruction'));
    return {
      body: el('div', { class: 'pairs' }, Array.from({ length }, pair)),
      note: ['In each pair, the original is on the left.', featured],
    };
  });
}
