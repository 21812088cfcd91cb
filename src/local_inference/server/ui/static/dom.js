// Elements are built one by one. No string is ever parsed as HTML.

const ICONS = {
  menu: "M4 7h16M4 12h16M4 17h16",
  plus: "M12 5v14M5 12h14",
  send: "M12 19V5M6 11l6-6 6 6",
  stop: "M6 6h12v12H6z",
  close: "M6 6l12 12M18 6L6 18",
  trash: "M5 7h14M10 7V4h4v3M7 7l1 13h8l1-13",
  check: "M5 13l4 4L19 7",
  copy: "M9 9h11v11H9zM15 9V4H4v11h5",
  pencil: "M4 20l1-5L16 4l4 4L9 19zM13 7l4 4",
  again: "M19.5 14a7.7 7.7 0 1 1-1.5-6.8L20 9.5M20 4v5.5h-5.5",
  image: "M4 5h16v14H4zM4 16l5-5 4 4 2-2 5 5M15.5 9v.1",
  down: "M7 10l5 5 5-5",
  spinner: "M12 4a8 8 0 1 1-8 8",
  alert: "M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18M12 8v5M12 16v.1",
  shield: "M12 3l7 3v6c0 4-3 7.5-7 9-4-1.5-7-5-7-9V6zM12 8v4M12 15v.1",
  home: "M12 3l9 7.5V18H10l-4 3.5V18H3v-7.5z",
};
const MARKDOWN_TAGS = new Set(
  "p h1 h2 h3 h4 h5 h6 blockquote ul ol li pre code em strong s a br hr table thead tbody tr th td".split(" "),
);
const MARKDOWN_ATTRIBUTES = new Set(["class", "value", "align"]);

/** A function is a listener. A false or missing attribute or child is left out. */
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, children);
}

export function fill(element, ...children) {
  element.replaceChildren();
  for (const child of children.flat(Infinity)) if (child) element.append(child);
  return element;
}

export function icon(name) {
  const [svg, path] = ["svg", "path"].map((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag));
  svg.setAttribute("viewBox", "0 0 24 24");
  svg.setAttribute("class", `icon ${name}`);
  svg.setAttribute("aria-hidden", "true");
  path.setAttribute("d", ICONS[name]);
  svg.append(path);
  return svg;
}

/** The second click of a double click is ignored, since by then another button may be under the pointer. */
export function button(label, action, attributes = {}) {
  return h("button", { type: "button", click: (event) => event.detail > 1 || action(), ...attributes }, label);
}

export function iconButton(name, label, action, extra = "") {
  return button(icon(name), action, { class: `square ${extra}`, "aria-label": label, title: label });
}

/** An element from a node of the server's Markdown tree. */
export function markdown(node) {
  if (typeof node === "string") return node;
  const [tag, attributes, ...children] = node;
  const kept = Object.fromEntries(Object.entries(attributes).filter(([name]) => MARKDOWN_ATTRIBUTES.has(name)));
  const element = h(MARKDOWN_TAGS.has(tag) ? tag : "span", kept, children.map(markdown));
  const { href } = attributes;
  if (tag === "a" && /^(https?:\/\/|mailto:)/i.test(href)) {
    Object.assign(element, { href, title: href, target: "_blank", rel: "noopener noreferrer" });
  }
  return element;
}

/** Spells out the characters that override the order of text. */
export function inOrder(text) {
  return text.replace(/[\u202a-\u202e\u2066-\u2069]/g, escaped);
}

/** Also spells out all that cannot be seen, so that a call reads as it will run. */
export function verbatim(text) {
  return text.replace(/(?![\t\n])[\p{Cc}\p{Cf}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}]/gu, escaped);
}

function escaped(mark) {
  return mark.replace(/./gs, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

/** Storage may be switched off, and then a choice lasts until the next reload. */
export function remembered(name, value, area = "localStorage") {
  try {
    if (value !== undefined) window[area].setItem(`local-inference:${name}`, value);
    return window[area].getItem(`local-inference:${name}`);
  } catch {
    return null;
  }
}
