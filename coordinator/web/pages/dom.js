// Builds pages from elements and text nodes only, so that no string is ever read as markup.

// Escapes control characters and marks that reorder text.
const unseen = /[\0-\x08\x0b-\x1f\x7f-\x9f\p{Bidi_Control}]/gu;

export function harmless(text) {
  return String(text).replaceAll("\r\n", "\n").replace(unseen, (mark) => {
    const code = mark.codePointAt(0);
    return code < 0x100 ? `\\x${code.toString(16).padStart(2, "0")}` : `\\u${code.toString(16).padStart(4, "0")}`;
  });
}

function nodes(children) {
  return children.flat(Infinity)
    .filter((child) => child !== null && child !== undefined && child !== false && child !== "")
    .map((child) => (child instanceof Node ? child : document.createTextNode(harmless(child))));
}

const svgTags = ["svg", "path"];

// h("a.button", {href}, "text") makes an element. The attributes may be left out.
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = svgTags.includes(tag) ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  if (classes.length) element.setAttribute("class", classes.join(" "));
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name === "style") Object.assign(element.style, value);
    else if (name.startsWith("on")) element[name] = value;
    else if (value !== false && value !== undefined) element.setAttribute(name, harmless(value));
  }
  element.append(...nodes(children));
  return element;
}

// Replaces an element's children, changing only what differs so that selection, focus and scrolling survive. A child with the
// attribute data-key stays the same element when others are added before it.
export function fill(parent, ...children) {
  const wanted = nodes(children), keyOf = (node, i) => node.dataset?.key ?? i;
  const present = new Map([...parent.childNodes].map((node, i) => [keyOf(node, i), node]));
  const kept = wanted.map((node, i) => {
    const old = present.get(keyOf(node, i));
    present.delete(keyOf(node, i));
    return old?.nodeName === node.nodeName ? update(old, node) : node;
  });
  const keep = new Set(kept);
  for (const node of [...parent.childNodes]) if (!keep.has(node)) node.remove();
  let next = parent.firstChild;
  for (const node of kept) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}

function update(node, wanted) {
  if (node instanceof Text) {
    if (wanted.data.startsWith(node.data)) node.appendData(wanted.data.slice(node.length));
    else node.data = wanted.data;
    return node;
  }
  for (const name of node.getAttributeNames()) if (!wanted.hasAttribute(name) && name !== "open") node.removeAttribute(name);
  for (const { name, value } of wanted.attributes) {
    if (node.getAttribute(name) === value) continue;
    if (name === "style") node.style.cssText = value;
    else node.setAttribute(name, value);
  }
  node.onclick = wanted.onclick;
  fill(node, ...wanted.childNodes);
  return node;
}
