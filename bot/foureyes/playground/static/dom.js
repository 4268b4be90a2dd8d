// Children that are strings become text nodes, so nothing that a person or a row says is ever read as HTML.
export function h(tag, attributes = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else if (value === true) node.setAttribute(name, "");
    else if (value || value === 0) node.setAttribute(name, value);
  }
  node.append(...children.flat(Infinity).filter(Boolean));
  return node;
}

// Takes [key, draw] pairs. A child whose key is unchanged stays in place, and keeps its focus, selection and scroll.
export function sync(parent, entries) {
  const wanted = new Set(entries.map(([key]) => key));
  for (const child of [...parent.children]) if (!wanted.has(child.dataset.key)) child.remove();
  const kept = new Map([...parent.children].map((child) => [child.dataset.key, child]));
  entries.forEach(([key, draw], position) => {
    const child = kept.get(key) ?? draw();
    child.dataset.key = key;
    if (parent.children[position] !== child) parent.insertBefore(child, parent.children[position] ?? null);
  });
}
