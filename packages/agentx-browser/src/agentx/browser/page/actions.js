// The parts of an action that must happen inside the document.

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

// Inserted within the document, since keystrokes go wherever the focus is, and another site's frame can take it.
function typeSecret(element, value) {
  element.focus();
  if (element.getRootNode().activeElement !== element || element.readOnly) return false;
  element.setAttribute(SECRET_MARK, "");
  element.select ? element.select() : getSelection().selectAllChildren(element);
  return document.execCommand("insertText", false, value);
}

function scroll(element, direction) {
  const room = (node) => node.scrollHeight > node.clientHeight + 1 || node.scrollWidth > node.clientWidth + 1;
  const scrolls = (node) => room(node) && /auto|scroll/.test(getComputedStyle(node).overflow);
  const page = document.scrollingElement;
  let box = element ?? (room(page) ? page : document.elementFromPoint(innerWidth / 2, innerHeight / 2));
  while (box && box !== page && !scrolls(box)) box = parentOf(box);
  box ??= page;
  const [x, y, all] = [box.clientWidth * 0.9, box.clientHeight * 0.9, box.scrollHeight];
  const moves = { down: [0, y], up: [0, -y], bottom: [0, all], top: [0, -all], right: [x, 0], left: [-x, 0] };
  box.scrollBy({ left: moves[direction][0], top: moves[direction][1], behavior: "instant" });
  const range = box.scrollHeight - box.clientHeight;
  return range > 0 ? Math.round((100 * box.scrollTop) / range) : 100;
}
