// One document as lines of text: a line for each block of text, control and table row.

const MAX_ELEMENTS = 200_000;
const MAX_OPTIONS = 12;
const MAX_CARD_LINES = 12;
const GROUPS = wordsOf("dialog alertdialog alert menu listbox tablist");
const STATES = ["checked", "selected", "expanded", "pressed", "invalid", "disabled"];
const SECRET_MARK = "data-agentx-secret";

const defuse = (text) => text.replaceAll("[ref=", "[ref "); // a page's own text cannot pose as a control
const quote = (text) => stringify(defuse(text));

const isForDragging = (element) => element.getAttribute("draggable") === "true" || takesDrops(element);

function valueOf(element, role) {
  if (element.localName === "select") {
    const labels = (options) => Array.from(options, (option) => defuse(squeeze(option.label)));
    const all = labels(element.options);
    const more = all.length > MAX_OPTIONS ? ` | ${all.length - MAX_OPTIONS} more` : "";
    return `: ${labels(element.selectedOptions).join(", ")} (options: ${all.slice(0, MAX_OPTIONS).join(" | ")}${more})`;
  }
  if (!FIELDS.has(role)) return "";
  const files = element.files && Array.from(element.files, (file) => file.name).join(", ");
  const value = squeeze(`${files ?? element.value ?? element.ariaValueNow ?? element.innerText}`);
  return value && `: ${element.type === "password" || element.hasAttribute(SECRET_MARK) ? "(hidden)" : defuse(value)}`;
}

function controlLine({ element, role, name, ref }) {
  const states = STATES.filter((state) => element.getAttribute(`aria-${state}`) === "true");
  if (element.checked === true) states.push("checked");
  if (element.matches(":disabled")) states.push("disabled");
  if (element.matches("details[open] > summary")) states.push("expanded");
  if (element.required && !element.value) states.push("required");
  if (element.ariaCurrent && element.ariaCurrent !== "false") states.push("current");
  if (element.readOnly) states.push("readonly");
  if (element.draggable && role === "clickable" && element.localName !== "img") states.push("draggable");
  if (role === "textbox" && /date|time|month|week|color/.test(element.type)) states.push(element.type);
  if (element.matches(":user-invalid")) states.push(`invalid: ${defuse(element.validationMessage)}`);
  const marks = [...new Set(states)].map((state) => ` [${state}]`).join("");
  return `${role}${name && ` ${quote(name)}`} [ref=${ref}]${marks}${valueOf(element, role)}`;
}

// With `plain`, it is the text to read instead: no refs, and the cells of each table besides.
function snapshot(next, lastReceived, plain) {
  const refs = new Refs(next, lastReceived);
  const hoverable = hoverSelector();
  const overlays = [];
  const tables = new Map();
  let lines = [];
  let text = "";
  let prefix = "";
  let budget = MAX_ELEMENTS;

  function flush() {
    const line = squeeze(text);
    text = "";
    if (!line) return;
    lines.push(prefix + defuse(line));
    prefix = "";
  }

  function add(line) {
    flush();
    lines.push(line);
    prefix = "";
  }

  function capture(write) {
    flush();
    const outer = lines;
    const inner = (lines = []);
    write();
    flush();
    lines = outer;
    return inner;
  }

  function impliedRole(element, style, above) {
    if (element === document.body || element === document.documentElement || above.named) return null;
    if (/auto|scroll/.test(style.overflowY) && element.scrollHeight > element.clientHeight + 20) return "scrollable";
    if ((element.localName === "label" && element.control) || isFrameworkRoot(element)) return null;
    if (style.cursor !== above.cursor && /pointer|grab|move/.test(style.cursor)) return "clickable";
    if (isForDragging(element) || (hoverable && element.matches(hoverable))) return "clickable";
    if (element.matches(above.delegated ? "li,tbody > tr,thead th,[data-id],[data-action]" : "[data-action]"))
      return "clickable";
    if (above.list && !element.matches("thead,tbody,tr")) return "clickable";
    if (element.matches("table,thead,tbody,ul,ol,form,[aria-hidden=true]")) return null;
    return hasHandler(element) || (element.getAttribute("tabindex") === "0" && element.firstChild) ? "clickable" : null;
  }

  function row(element, entry, below) {
    const cells = [];
    const holders = (node) => [...childrenOf(node)].filter((child) => child.nodeType === Node.ELEMENT_NODE);
    for (const cell of holders(element)) {
      if (getComputedStyle(cell).display === "none") continue;
      cells.push(capture(() => visit(cell, below)).join(" "), ...Array(plain ? (cell.colSpan ?? 1) - 1 : 0).fill(""));
    }
    if (cells.some(Boolean)) add(`| ${cells.join(" | ")}${entry ? ` | row [ref=${entry.ref}]` : ""}`);
    const table = plain && element.closest("table,[role=table],[role=grid],[role=treegrid]");
    if (table) tables.get(table)?.push(cells) ?? tables.set(table, [cells]);
  }

  function card(entry, below) {
    const inner = capture(() => childrenOf(entry.element).forEach((child) => visit(child, below)));
    // One that holds nothing but controls is just their wrapper, and a long one is a part of the page.
    const isCard = inner.length <= MAX_CARD_LINES || below.cursor === "pointer";
    const matters = isForDragging(entry.element) || (isCard && inner.some((line) => !/\[ref=|:$/.test(line)));
    if (matters) add(controlLine(entry));
    if (matters && inner[0]?.replace(/^#+ /, "") === entry.name) inner.shift();
    for (const line of inner) lines.push(matters ? `  ${line}` : line);
  }

  function content(element, style, above) {
    const tag = element.localName;
    const given = element.getAttribute("role");
    const shown = style.visibility === "visible";
    const role = shown ? (roleOf(element) ?? impliedRole(element, style, above)) : null;
    const known = role && refs.give(element, role);
    const entry = !plain || role === "iframe" ? known : null;
    const serves =
      element.childElementCount > 0 &&
      hasHandler(element) &&
      !isFrameworkRoot(element) &&
      !element.matches("html,body");
    const below = {
      cursor: style.cursor,
      shown,
      named: above.named,
      lines: style.whiteSpace.startsWith("pre"),
      delegated: serves || (above.delegated && !entry),
      list: serves && isList(element),
    };
    if ((tag === "tr" || given === "row") && !element.querySelector("table,h1,h2,h3,iframe")) {
      return row(element, entry, below);
    }
    if (entry?.role === "clickable" && isContainer(element, role)) return card(entry, below);
    if (entry) {
      add(controlLine(entry));
      if (tag === "iframe" || tag === "frame" || (FIELDS.has(role) && !element.querySelector("input,[role=option]")))
        return;
      // A label can hide what the element says, so then its text is listed too.
      below.named =
        !isContainer(element, role) &&
        (!labelOf(element) ||
          element.textContent.trim().length < 3 ||
          entry.name.includes(squeeze(element.textContent)));
    } else if (plain && FIELDS.has(role)) {
      text += ` ${valueOf(element, role)
        .slice(2)
        .replace(/ \(options: .*/, "")} `;
      return;
    } else if (tag === "label" && element.control && shown) {
      const { control } = element;
      if (isVisible(control)) below.named ||= !plain && !labelOf(control);
      else if (/checkbox|radio|file/.test(control.type) && control.labels[0] === element) {
        const line = controlLine(refs.give(control, roleOf(control)));
        if (!plain) add(line);
        below.named = !plain;
      }
    } else if (shown && !above.named && (tag === "img" || given === "img" || tag === "canvas" || tag === "svg")) {
      const name = labelOf(element) || squeeze(element.getAttribute("alt"));
      if (name || tag === "canvas") return add(`${tag === "canvas" ? tag : "img"} ${quote(name)}`);
    } else if (shown && !plain && (tag === "progress" || given === "progressbar")) {
      text += ` progress ${element.getAttribute("value") ?? element.ariaValueNow ?? ""} `;
    }
    const level = /^h[1-6]$/.test(tag) ? +tag[1] : given === "heading" ? +(element.ariaLevel ?? 2) : 0;
    if (level) prefix = `${"#".repeat(Math.min(level, 6))} `;
    if (style.contentVisibility !== "hidden") for (const child of childrenOf(element)) visit(child, below);
    if (level) {
      flush();
      prefix = "";
    }
  }

  function visit(node, above) {
    if (node.nodeType === Node.TEXT_NODE) {
      if (!above.shown || above.named) return;
      if (!above.lines) return void (text += node.data);
      return node.data.split("\n").forEach((part, index) => (index && flush(), (text += part)));
    }
    if (node.nodeType !== Node.ELEMENT_NODE || UNSEEN.has(node.localName) || budget-- <= 0) return;
    if (node.localName === "input" && node.ariaHidden === "true" && node.tabIndex < 0 && node.type === "text") return;
    const style = getComputedStyle(node);
    if (style.display === "none" || isTuckedAway(node, style)) return;
    const kind = node.localName === "dialog" ? "dialog" : node.getAttribute("role");
    const floating = !plain && (style.position === "fixed" || kind?.endsWith("dialog"));
    if (floating || (GROUPS.has(kind) && !plain)) {
      const inner = capture(() => content(node, style, above));
      const title = `${kind}${labelOf(node) && ` ${quote(labelOf(node))}`}:`;
      const group = GROUPS.has(kind) && inner.length ? [title, ...inner.map((line) => `  ${line}`)] : inner;
      // What floats over the page comes first, though it is usually last in the document.
      for (const line of group) (floating ? overlays : lines).push(line);
      return;
    }
    const block = !/^(inline|contents)/.test(style.display) || node.localName === "br";
    const gap = style.display === "inline" && style.marginLeft === "0px" && style.marginRight === "0px" ? "" : " ";
    if (block) flush();
    text += gap;
    content(node, style, above);
    text += gap;
    if (block) flush();
  }

  if (document.documentElement) visit(document.documentElement, { cursor: "auto" });
  flush();
  if (budget < 0) lines.push(`(The page goes on, past the limit of ${MAX_ELEMENTS} elements.)`);
  const caption = (table) => labelOf(table) || squeeze(table.caption?.textContent) || table.id;
  return stringify({
    title: document.title,
    lines: overlays.concat(lines),
    elements: refs.finish(),
    tables: Array.from(tables, ([table, rows]) => [caption(table), rows]),
    flashes: plain ? [] : takeFlashes(),
    next: refs.next,
  });
}
