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

function resolve(ref) {
  const entry = byRef.get(ref);
  return entry && isCurrent(entry) ? entry.element : null;
}
