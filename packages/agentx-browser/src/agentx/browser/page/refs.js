// A ref stands for one element, with one meaning. Frameworks reuse an element for other content, so the ref
// also ends when the element's name changes, or the row or card that it is in comes to show something else.

const ITEM = "tr,li,article,dialog,[role=row],[role=listitem],[role=dialog],[role=alertdialog]";
let byElement = new WeakMap();
let lastNumber = null;
const byRef = new Map();

// The first pieces of text in a row or card, leaving out controls whose text follows their state.
function piecesOf(item, limit = 12) {
  const pieces = [];
  const visit = (node) => {
    if (node.nodeType === Node.TEXT_NODE) {
      if (node.data.trim()) pieces.push(squeeze(node.data));
    } else if (node.matches?.(":not(button,select,textarea,script,style,[role=button],[contenteditable])")) {
      for (const child of childrenOf(node)) if (pieces.length < limit) visit(child);
    }
  };
  visit(item);
  for (let node = item, tries = 3; !pieces.length && tries-- && (node = node.previousSibling);) visit(node);
  return pieces;
}

function isCurrent(entry, name = nameOf(entry.element, entry.role)) {
  const { element, item, key, exact } = entry;
  if (!element.isConnected || name !== entry.name) return false;
  // Past the pieces that name the item, figures such as a quantity may change.
  const gist = (pieces) =>
    `${pieces.slice(0, key.length).map((text, at) => (at < exact ? text : text.replace(/\d/g, "")))}`;
  return !key.length || (item.isConnected && gist(piecesOf(item, key.length)) === gist(key));
}

// Tie each of several look-alikes to the text that tells its own part of the page from the others'.
function tellApart(group) {
  const holds = new Map();
  for (const { element } of group) for (let node = element; node; node = parentOf(node)) tally(holds, node);
  const uses = new Map();
  const described = group.map((entry) => {
    let item = entry.element;
    while (holds.get(parentOf(item)) === 1 && !item.matches(ITEM)) item = parentOf(item);
    const pieces = piecesOf(item);
    for (const piece of new Set(pieces)) tally(uses, piece);
    return { entry, item, pieces };
  });
  for (const { entry, item, pieces } of described) {
    const unique = (piece) => uses.get(piece) === 1;
    const telling = pieces.find((piece) => unique(piece) && /\p{L}/u.test(piece)) ?? pieces.find(unique);
    const exact = telling ? pieces.indexOf(telling) + 1 : 3;
    Object.assign(entry, { item, pieces, exact, key: pieces.slice(0, Math.max(exact, 3)), within: telling });
  }
}

class Refs {
  // If the last snapshot never arrived, its numbers may have gone to another frame since.
  constructor(next, lastReceived) {
    if (lastReceived !== lastNumber) byElement = new WeakMap();
    this.next = next;
    this.entries = [];
  }

  give(element, role) {
    const name = nameOf(element, role);
    let entry = byElement.get(element);
    if (!entry || entry.role !== role || !isCurrent(entry, name)) {
      entry = { ref: `e${this.next++}`, element, role, name, key: [] };
      byElement.set(element, entry);
    }
    this.entries.push(entry);
    return entry;
  }

  finish() {
    byRef.clear();
    lastNumber = this.next;
    const groups = new Map();
    for (const entry of this.entries) {
      byRef.set(entry.ref, entry);
      const kind = `${entry.role} ${entry.name}`;
      groups.get(kind)?.push(entry) ?? groups.set(kind, [entry]);
    }
    for (const group of groups.values()) {
      const [entry] = group;
      if (group.length > 1) tellApart(group);
      else if (entry.role !== "iframe" && entry.role !== "scrollable") {
        const item = entry.element.closest(ITEM);
        const pieces = item ? piecesOf(item) : [];
        const exact = item?.matches("tr,[role=row]") ? 2 : 1;
        Object.assign(entry, { item, pieces, exact, key: pieces.slice(0, 2 * exact - 1), within: undefined });
      }
    }
    return this.entries.map((e) => [e.ref, e.role, e.name, e.within, e.pieces ?? [], `${e.element.href ?? ""}`]);
  }
}

// The element may still change while a click waits for it to be reachable, so look again as the button goes down.
let aimed = null;
let deflected = false;
for (const type of ["pointerdown", "mousedown", "pointerup", "mouseup", "click"]) {
  const guard = (event) => {
    if (!event.isTrusted) return;
    if (type === "pointerdown" && aimed) [deflected, aimed] = [!isCurrent(aimed), null];
    if (!deflected) return;
    event.preventDefault();
    event.stopImmediatePropagation();
  };
  listen.call(window, type, guard, true);
}

function resolve(ref) {
  const entry = byRef.get(ref);
  return entry && isCurrent(entry) ? entry.element : null;
}

// Where to click a card or row, if its middle belongs to a control inside it.
function freeSpot(element) {
  const inner = Array.from(element.querySelectorAll("*")).filter((node) => byElement.has(node));
  const taken = inner.map((node) => node.getBoundingClientRect());
  const { left, top, width, height } = element.getBoundingClientRect();
  const holds = (x, y) => (box) => x >= box.left && x <= box.right && y >= box.top && y <= box.bottom;
  for (const down of [0.5, 0.2, 0.8]) {
    for (const across of [0.5, 0.3, 0.7, 0.1, 0.9, 0.02]) {
      const [x, y] = [width * across, height * down];
      if (!taken.some(holds(left + x, top + y))) return down === 0.5 && across === 0.5 ? null : { x, y };
    }
  }
  return null;
}

// Begin an action on an element, and say what it takes to operate it.
function aim(element) {
  [aimed, deflected] = [byElement.get(element), false];
  const { type, maxLength, localName: tag } = element;
  const box = element.getBoundingClientRect();
  const top = element.getRootNode().elementFromPoint(box.x + box.width / 2, box.y + box.height / 2);
  const hidden = !isVisible(element) || box.width < 3 || getComputedStyle(element).opacity === "0";
  const label = labelsOf(element).find(isVisible);
  return {
    tag,
    type: tag === "input" ? type : "",
    checked: element.checked ?? element.ariaChecked === "true",
    spot: freeSpot(element),
    oneCharacter: maxLength === 1,
    behindLabel:
      (type === "checkbox" || type === "radio") && !!label && (hidden || label.contains(top)) && top !== element,
    options: tag === "select" ? Array.from(element.options, (option) => [squeeze(option.label), option.value]) : [],
  };
}

function disarm() {
  const missed = deflected;
  [aimed, deflected] = [null, false];
  return missed;
}
