// Builds elements.
//
// Invariant: a string always becomes a text node. The page's policy also makes the browser refuse
// `innerHTML` and its kin, so a name or an error can never be read as markup.

/** Sets attributes, `on…` handlers and children. Absent ones are left out. */
function furnish(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith('on')) node.addEventListener(name.slice(2), value);
    else if (value != null && value !== false) node.setAttribute(name, value === true ? '' : value);
  }
  return fill(node, children);
}

/** Replaces the children of `node`. Lists are spread, and absent children are left out. */
export function fill(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return node;
}

export function el(tag, attributes = {}, ...children) {
  return furnish(document.createElement(tag), attributes, children);
}

export function svg(tag, attributes = {}, ...children) {
  return furnish(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, children);
}

/** A table of `rows`. A column is `[heading, row => cell, class, attributes of the heading]`. */
export function table(columns, rows, classOfRow = () => null) {
  const heading = ([title, , kind, more]) => el('th', { scope: 'col', class: kind, ...more }, title);
  const line = (row) =>
    el(
      'tr',
      { class: classOfRow(row) },
      columns.map(([, cell, kind]) => el('td', { class: kind }, cell(row))),
    );
  return el('table', {}, el('thead', {}, el('tr', {}, columns.map(heading))), el('tbody', {}, rows.map(line)));
}

/** A word for a state, in that state's colour. */
export function badge(state) {
  return el('span', { class: `badge ${state}` }, state);
}

/** A drop-down list that follows `offer`'s preference until its user has chosen. */
export function chooser(label, onchange) {
  let isChosen = false;
  let offered;
  const list = el('select', { name: label, onchange: () => ((isChosen = true), onchange()) });
  const node = el('label', { hidden: true }, label, list);
  return {
    node,
    /** Lists `options`, and returns the one that is selected. */
    offer(options, preferred = options[0]) {
      const chosen = options.find((option) => isChosen && String(option) === list.value) ?? preferred;
      // Rebuilding a list would close it under its user's hand.
      if (offered !== JSON.stringify(options))
        fill(
          list,
          options.map((value) => el('option', { value }, String(value))),
        );
      offered = JSON.stringify(options);
      list.value = chosen;
      node.hidden = options.length < 2;
      return chosen;
    },
  };
}

/**
 * A titled panel. `draw(data, width)` returns its `body` and a `note`, or nothing to hide it, and
 * is called again when the width changes. `controls` and `footer` outlast the drawings.
 */
export function card({ id, title, controls = [], footer }, draw) {
  const [note, body] = [el('p', { class: 'note' }), el('div', { class: 'body' })];
  const head = el('header', {}, el('h2', {}, title), el('div', { class: 'controls' }, controls));
  const node = el('section', { id, class: 'card', hidden: true }, head, body, footer, note);
  let data, width;
  function show(latest = data) {
    data = latest;
    node.hidden = false;
    width = body.clientWidth;
    const drawn = draw(data, Math.max(width, 200));
    node.hidden = !drawn;
    fill(body, drawn?.body);
    fill(note, [drawn?.note].flat().filter(Boolean).join(' '));
  }
  const refit = () => body.clientWidth > 0 && body.clientWidth !== width && show();
  new ResizeObserver(() => requestAnimationFrame(refit)).observe(body);
  return { node, show };
}
