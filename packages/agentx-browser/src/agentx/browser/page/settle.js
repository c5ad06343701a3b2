// Whether a document has finished reacting to an action: by watching its timers and changes, not by sleeping.

const QUIET = 30; // milliseconds without a change
const SHORT_TIMER = 1500; // always waited for; longer ones mostly take a message away again
const LONG_TIMER = 10_000; // past this it is housekeeping
const PATIENCE = 2500; // for a page that gives no sign of being at work
const RESTLESS = 600; // for a page that never stops changing
const WORKING = /^(loading|please wait)\W*$|^(\S+ ){0,2}\w+ing\b.{0,40}(…|\.\.\.)$|^(加载|正在).{0,20}$/i;
const SPINNER =
  "[aria-busy=true],progress:not([value]),[role=progressbar]:not([aria-valuenow]),.spinner,.loading,.loader,.skeleton";
const LIVE = "[role=alert],[role=status],[aria-live],.toast";

const stringify = JSON.stringify;
const now = performance.now.bind(performance);
const later = setTimeout.bind(window);
const timers = new Map();
const rounds = new Map(); // how often each kind of timer has fired
let ambient = new Set(); // the kinds that were already going round at the last input
const signs = new Set(); // elements that may be saying that the page is at work
const flashes = new Set();
let lastChange = 0;
let lastEdit = -Infinity;
let restless = false;

function noteInput({ type }) {
  if (type === "input") lastEdit = now();
  ambient = new Set(Array.from(timers.values(), (timer) => timer.kind).filter((kind) => rounds.get(kind) > 1));
  for (const kind of rounds.keys()) if (!ambient.has(kind)) rounds.delete(kind);
}
for (const type of ["pointerover", "pointerdown", "keydown", "input", "scroll"])
  listen.call(window, type, noteInput, true);

// A new tab or a download shows up in the browser well after the page has gone quiet.
let lastOpening = -Infinity;
const opensTab = (target) => target && !/^_(self|top|parent)$/.test(target) && !window.frames[target];
intercept(window, "open", (original, _, args) => {
  if (opensTab(args[1] || "_blank")) lastOpening = now();
  return original(...args);
});
const opensSomething = (source) => source?.hasAttribute("download") || opensTab(source?.getAttribute("target"));
// Scripts download by clicking a link that is not in the document, where no listener hears it.
for (const [owner, method] of [
  [HTMLElement, "click"],
  [EventTarget, "dispatchEvent"],
]) {
  intercept(owner.prototype, method, (original, target, args) => {
    if (target instanceof HTMLAnchorElement && !target.isConnected && opensSomething(target)) lastOpening = now();
    return Reflect.apply(original, target, args);
  });
}
for (const [type, selector] of [
  ["click", "a[href]"],
  ["submit", "form"],
]) {
  listen.call(window, type, (event) => {
    const source = event.composedPath().find((node) => node.matches?.(selector));
    if (!event.defaultPrevented && opensSomething(source)) lastOpening = now();
  });
}

for (const method of ["setTimeout", "setInterval"]) {
  intercept(window, method, (original, _, [callback, wait, ...rest]) => {
    if (typeof callback !== "function") return original(callback, wait, ...rest);
    const delay = +wait || 0;
    const kind = `${delay} ${Function.prototype.toString.call(callback).slice(0, 200)}`;
    // One that keeps being set again is a clock or a poll, and never ends. A promise's `resolve` may be any pause.
    const round = (rounds.get(kind) ?? 0) + 1;
    const allowance = kind.includes("[native code]") ? PATIENCE : SHORT_TIMER;
    const repeats = method === "setInterval" ? delay > RESTLESS : round > 1 && round * Math.max(delay, 100) > allowance;
    const timer = { kind, delay, set: now(), repeats: repeats || ambient.has(kind) };
    const fire = (...args) => {
      if (method === "setTimeout") timers.delete(id);
      if (rounds.size > 1000) rounds.clear();
      tally(rounds, kind);
      timer.repeats ||= (rounds.get(kind) + 1) * Math.max(delay, 100) > allowance;
      return callback.apply(window, args);
    };
    const id = original(fire, wait, ...rest);
    timers.set(id, timer);
    return id;
  });
}
for (const method of ["clearTimeout", "clearInterval"]) {
  intercept(window, method, (original, _, [id]) => (timers.delete(id), original(id)));
}

const reads = new Set();
for (const method of ["json", "text", "blob", "arrayBuffer"]) {
  intercept(Response.prototype, method, (original, response, args) => {
    const read = { began: now() };
    reads.add(read);
    return Reflect.apply(original, response, args).finally(() => reads.delete(read));
  });
}

const saysWorking = (text) => text.length < 200 && WORKING.test(text.trim());

function notice(node) {
  if (signs.size > 200) signs.delete(signs.values().next().value);
  if (node.nodeType === Node.TEXT_NODE)
    return void (node.parentElement && saysWorking(node.data) && signs.add(node.parentElement));
  if (node.nodeType !== Node.ELEMENT_NODE) return;
  if (node.matches(SPINNER)) signs.add(node);
  if (document.readyState !== "loading" || !node.firstElementChild) for (const child of node.childNodes) notice(child);
}

const observer = new MutationObserver((records) => {
  const live = new Set();
  for (const { type, target, addedNodes, attributeName } of records) {
    if (attributeName === "style" && target.style?.transform) continue; // only moving
    lastChange = now();
    if (type === "childList") addedNodes.forEach(notice);
    else if (type === "characterData" || target.childElementCount < 4) notice(target);
    else if (target.matches(SPINNER)) signs.add(target);
    if (document.readyState === "loading") continue;
    for (const node of [target.closest ? target : target.parentElement, ...addedNodes]) live.add(node?.closest?.(LIVE));
  }
  for (const region of live) {
    const text = region && isVisible(region) && squeeze(region.textContent);
    if (text && text.length < 300 && !saysWorking(text) && flashes.size < 5) flashes.add(text);
  }
});

function watch(root) {
  observer.observe(root, { subtree: true, childList: true, characterData: true, attributes: true });
}
watch(document);

// Messages that came up since the last snapshot. They may be gone again.
function takeFlashes() {
  const all = [...flashes];
  flashes.clear();
  return all;
}

function looksBusy() {
  for (const sign of signs) {
    if (!sign.isConnected || !(sign.matches(SPINNER) || saysWorking(sign.textContent))) signs.delete(sign);
    else if (sign.checkVisibility({ visibilityProperty: true, opacityProperty: true })) {
      const box = sign.getBoundingClientRect();
      if (box.bottom >= 0 && box.top < innerHeight) return true;
    }
  }
  return false;
}

const isMoving = () =>
  document.getAnimations().some((motion) => {
    const { endTime } = motion.effect.getComputedTiming();
    return motion.playState === "running" && endTime < 1000 && !/color|shadow|outline/.test(motion.transitionProperty);
  });

// Waits up to `limit` ms for the work set off in the last `elapsed` ms. Says whether more is expected.
async function settle(elapsed, limit) {
  if (!innerWidth) return {};
  const began = now();
  const since = began - elapsed;
  // Scroll handlers and observers run with the next frame, which a tab in the background may never draw.
  await new Promise((done) => (requestAnimationFrame(() => later(done)), later(done, 100)));
  for (let calm = 0; ; await new Promise((done) => later(done, 8))) {
    const waited = now() - began;
    const started = [...timers.values()].filter((timer) => timer.set >= since && timer.delay <= LONG_TIMER);
    const due = started.filter((timer) => !timer.repeats);
    const busy = looksBusy();
    const blank = Math.max(lastChange, lastEdit) < since || (due.length > 0 && !document.body?.innerText.trim());
    const working =
      document.readyState === "loading" ||
      [...reads].some((read) => read.began >= since) ||
      (busy && (started.length > 0 || waited < PATIENCE)) ||
      (blank && due.some((timer) => timer.set + timer.delay < began + limit)) ||
      (now() - since < PATIENCE && due.some((timer) => timer.delay <= SHORT_TIMER)) ||
      (waited < RESTLESS && isMoving());
    if (working) calm = waited;
    const quiet = now() - lastChange >= QUIET;
    if (waited >= limit || (!working && (quiet || waited - calm > (restless ? RESTLESS / 6 : RESTLESS)))) {
      restless = !quiet;
      if (busy) signs.clear(); // so that one that is just part of the page delays a single action
      const expected = started.some((timer) => !ambient.has(timer.kind));
      return { unfinished: working || busy || expected, opening: lastOpening >= since };
    }
  }
}
