// What an element is to a person: its role, its name, and whether it can be seen and used.

const wordsOf = (list) => new Set(list.split(" "));
const CONTROLS = wordsOf(
  "button link checkbox radio switch tab menuitem menuitemcheckbox menuitemradio option treeitem " +
    "textbox searchbox combobox slider spinbutton",
);
const FIELDS = wordsOf("textbox searchbox combobox listbox slider spinbutton file");
const UNSEEN = wordsOf("script style noscript template head datalist");
const INPUTS = {
  ...{ button: "button", submit: "button", reset: "button", image: "button", file: "file" },
  ...{ checkbox: "checkbox", radio: "radio", range: "slider", number: "spinbutton", search: "searchbox" },
};
const POINTER_EVENTS = wordsOf(
  "click dblclick contextmenu mousedown mouseup pointerdown pointerup mouseenter mouseover",
);
const HANDLERS = [...POINTER_EVENTS].map((type) => `on${type}`);
const NESTED = "a[href],button,input,select,textarea,iframe,li,tr,[role=button],[draggable=true],[data-action]";

// Listeners and closed shadow roots cannot be discovered afterwards, so note them as the page makes them.
const listening = new WeakMap();
const dropZones = new WeakSet();
const shadows = new WeakMap();
const listen = EventTarget.prototype.addEventListener;

function intercept(owner, method, apply) {
  owner[method] = new Proxy(owner[method], { apply });
}

intercept(EventTarget.prototype, "addEventListener", (original, target, args) => {
  if (POINTER_EVENTS.has(args[0]) && target instanceof Element) {
    listening.set(target, (listening.get(target) ?? new Set()).add(args[0]));
  }
  if (args[0] === "drop" && target instanceof Element) dropZones.add(target);
  return Reflect.apply(original, target, args);
});
intercept(Element.prototype, "attachShadow", (original, host, args) => {
  const root = Reflect.apply(original, host, args);
  shadows.set(host, root);
  watch(root);
  return root;
});

const squeeze = (text) => (text ?? "").replace(/[\s\u200b]+/g, " ").trim();
const tally = (counts, key) => counts.set(key, (counts.get(key) ?? 0) + 1);
const parentOf = (node) => node.assignedSlot ?? node.parentElement ?? node.parentNode?.host;
const isVisible = (element) => element.checkVisibility({ visibilityProperty: true });
// React listens at the root, and keeps each element's handlers among its props.
const propsOf = (element) => element[Object.keys(element).find((key) => key.startsWith("__reactProps"))] ?? {};
const takesDrops = (element) => dropZones.has(element) || !!(element.ondrop || propsOf(element).onDrop);
const hasHandler = (element) =>
  listening.has(element) || HANDLERS.some((name) => element[name]) || !!propsOf(element).onDoubleClick;

// A framework's root listens for everything, which says nothing about the root itself.
const isFrameworkRoot = (element) => listening.get(element)?.size >= POINTER_EVENTS.size - 2;

// One handler serves all the items of a list, whatever tags they are made of.
function isList(element) {
  const [first, ...rest] = element.children;
  const alike = (child) => child.localName === first.localName && child.classList[0] === first.classList[0];
  return rest.length > 0 && rest.every(alike) && getComputedStyle(element).cursor !== "pointer" && hasHandler(element);
}

function holdsClickables(element) {
  const { cursor } = getComputedStyle(element);
  const clickable = (inner) =>
    hasHandler(inner) || (cursor !== "pointer" && getComputedStyle(inner).cursor === "pointer");
  return element.querySelector(NESTED) !== null || Array.from(element.querySelectorAll("*")).some(clickable);
}

// Folded away or faded out, the usual ways to hide something so that it can slide or fade back in.
function isTuckedAway(element, style) {
  if (element === document.body || element === document.documentElement || element.localName === "input") return false;
  if (style.opacity === "0") return style.pointerEvents === "none" || style.position === "fixed";
  return /hidden|clip/.test(style.overflowY) && element.clientHeight === 0 && element.scrollHeight > 0;
}

function childrenOf(element) {
  const tag = element.localName;
  if (tag === "slot" && element.assignedNodes().length) return element.assignedNodes();
  if (tag === "details" && !element.open) return element.querySelectorAll(":scope > summary");
  return (element.shadowRoot ?? shadows.get(element) ?? element).childNodes;
}

function roleOf(element) {
  const given = element.getAttribute("role")?.split(" ")[0];
  if (CONTROLS.has(given)) return given;
  const tag = element.localName;
  if (tag === "input") return INPUTS[element.type] ?? "textbox";
  if (tag === "select") return element.multiple ? "listbox" : "combobox";
  if (tag === "button" || tag === "summary") return "button";
  if (tag === "a" && element.hasAttribute("href")) return "link";
  if (tag === "iframe" || tag === "frame") return "iframe";
  const editable = element.isContentEditable && !element.parentElement?.isContentEditable;
  return tag === "textarea" || editable ? "textbox" : null;
}

function textOf(node, top = true) {
  if (node.nodeType === Node.TEXT_NODE) return node.data;
  if (node.nodeType !== Node.ELEMENT_NODE || UNSEEN.has(node.localName)) return "";
  const { display, visibility } = getComputedStyle(node);
  if (!top) {
    if (display === "none" || visibility === "hidden" || node.ariaHidden === "true") return "";
    if (node.matches("select,textarea,[role=group],[role=menu]")) return " ";
    const label = node.ariaLabel || node.getAttribute("alt");
    if (label) return ` ${label} `;
  }
  const text = Array.from(childrenOf(node), (child) => textOf(child, false)).join("");
  return display === "inline" && node.localName !== "br" ? text : ` ${text} `;
}

function labelOf(element) {
  const ids = element.getAttribute("aria-labelledby")?.split(/\s+/) ?? [];
  const sources = ids.map((id) => element.getRootNode().getElementById?.(id)).filter(Boolean);
  return squeeze(sources.map((source) => textOf(source)).join(" ")) || squeeze(element.ariaLabel);
}

// A clickable card or row is too much to be a name, so its content is listed after it.
const isContainer = (element, role) =>
  role === "scrollable" ||
  (role === "clickable" &&
    (element.localName === "tr" || element.textContent.length > 300 || holdsClickables(element) || isList(element)));

// `labels` searches the whole document for each element, which is quadratic on a page of many buttons.
const labelsOf = (element) => (element.id || element.closest("label") ? [...(element.labels ?? [])] : []);

function nameOf(element, role) {
  const attribute = (name) => squeeze(element.getAttribute(name));
  const label =
    labelOf(element) ||
    squeeze(
      labelsOf(element)
        .map((source) => textOf(source))
        .join(" "),
    );
  if (label) return label;
  if (role === "iframe" || role === "scrollable") return attribute("title");
  if (isContainer(element, role)) return element.textContent.trim() && (piecesOf(element, 1)[0] ?? "");
  if (element.localName === "input" && role === "button") return attribute("value") || attribute("alt") || element.type;
  if (element.localName === "input" || FIELDS.has(role)) {
    const choice = role === "radio" || role === "checkbox" ? attribute("value") : "";
    return attribute("title") || attribute("placeholder") || choice || attribute("name") || attribute("id");
  }
  const icon = () => element.querySelector("[class]")?.getAttribute("class") ?? attribute("class");
  const hint = () => attribute("alt") || attribute("title") || squeeze(element.textContent) || attribute("id");
  return squeeze(textOf(element)) || hint() || squeeze(icon()).slice(0, 40);
}

// A selector for the elements that a style sheet makes reveal something on hover, such as a menu.
function hoverSelector() {
  const found = [];
  for (const sheet of document.styleSheets) {
    try {
      for (const { selectorText, style } of sheet.cssRules) {
        if (!selectorText?.includes(":hover") || !(style.display || style.visibility)) continue;
        for (const [, owner] of selectorText.matchAll(/(?:^|,)([^,()]*[^,()\s>+~]):hover[\s>+~]+[^,]/g))
          found.push(owner);
      }
    } catch {} // another origin's sheet cannot be read
  }
  return found.length ? `:is(${found})` : null;
}
