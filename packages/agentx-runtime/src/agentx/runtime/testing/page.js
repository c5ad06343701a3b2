"use strict";
const data = JSON.parse(document.getElementById("data").textContent);
const root = data.sessions[data.root];

// Children are appended as nodes or text, never parsed as markup.
function make(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children);
  return node;
}

function shape(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

function disclosure(className, heading, build) {
  const node = make("details", className, make("summary", "", ...heading));
  node.addEventListener("toggle", () => node.append(build()), { once: true });
  return node;
}

const count = (n) => Math.round(n).toLocaleString("en");
const dollars = (n) => (n === null ? "unknown" : `$${n.toFixed(n < 1 ? 4 : 2)}`);
const percent = (part, whole) => `${Math.round((100 * part) / (whole || 1))}%`;

function duration(s) {
  if (s < 1) return `${Math.round(s * 1000)} ms`;
  if (s < 120) return `${s.toFixed(1)} s`;
  return s < 7200 ? `${Math.round(s / 60)} min` : `${(s / 3600).toFixed(1)} h`;
}

const partsOf = (session, row) => (row.kind === "model" ? session.messages[row.message].parts : row.parts || []);

function showParts(parts) {
  return parts.map((part) => {
    if (part.image === undefined) return make("pre", part.style, part.text);
    return Object.assign(make("img"), { src: data.images[part.image], alt: "An image from the session" });
  });
}

function showConfig(config) {
  const tools = () => make("pre", "", JSON.stringify(config.tools, null, 2));
  return [
    make("div", "role", `instructions for ${config.model}`),
    make("pre", "", config.instructions || "(none)"),
    disclosure("", [`${config.tools.length} tools`], tools),
  ];
}

function showRequest(session, row) {
  const [context, length] = row.saw;
  const messages = session.contexts[context].slice(0, length).map((number) => session.messages[number]);
  if (row.live.length) messages.push({ role: "live", parts: row.live });
  const more = make("button", "");
  const showMore = () => {
    more.after(...messages.splice(-100).flatMap((each) => [make("div", "role", each.role), ...showParts(each.parts)]));
    more.textContent = `Show earlier messages (${messages.length} more)`;
    more.hidden = !messages.length;
  };
  const node = make("div", "request", ...showConfig(session.configs[row.config]), more);
  more.onclick = showMore;
  showMore();
  return node;
}

function showBody(session, row) {
  const body = make("div", "body", ...showParts(partsOf(session, row)));
  if (row.kind === "config") body.append(...showConfig(session.configs[row.config]));
  if (row.saw) body.append(disclosure("", ["What the model saw"], () => showRequest(session, row)));
  if (row.child) body.append(timeline(data.sessions[row.child]));
  return body;
}

function showRow(session, row) {
  const { usage } = row;
  const gist = partsOf(session, row).map((part) => part.text.slice(0, 200)).join("  ").slice(0, 300);
  const cached = usage?.cache_read_tokens ? ` (${percent(usage.cache_read_tokens, usage.input_tokens)} cached)` : "";
  const began = row.at - (usage ? row.seconds : 0) - session.rows[0].at;
  const heading = [
    make("span", "time", duration(Math.max(0, began))),
    make("span", `kind ${row.kind}${row.error ? " error" : ""}`, row.error ? `${row.kind} error` : row.kind),
    make("span", "gist", ...(row.label ? [make("b", "", row.label)] : []), gist),
    make("span", "faint", usage ? `${count(row.tokens)} in${cached}, ${count(usage.output_tokens)} out` : ""),
    make("span", "took", row.seconds === undefined ? "" : duration(row.seconds)),
  ];
  return (row.node = disclosure("row", heading, () => showBody(session, row)));
}

// In chunks, which the browser does not lay out until they are scrolled to.
function timeline(session, rows = session.rows) {
  const node = make("div", "timeline");
  for (let start = 0; start < rows.length; start += 100) {
    node.append(make("div", "chunk", ...rows.slice(start, start + 100).map((row) => showRow(session, row))));
  }
  return node;
}

function searchable(session, row) {
  const texts = [row.kind, row.label, ...partsOf(session, row).map((part) => part.text)];
  if (row.kind === "config") texts.push(session.configs[row.config].instructions);
  const child = data.sessions[row.child];
  return texts.concat(child ? child.rows.map((each) => searchable(child, each)) : []).join("\n").toLowerCase();
}

function plot(steps, format, series) {
  const [left, right, top, bottom] = [58, 490, 10, 130];
  const highest = steps.reduce((most, row) => Math.max(most, series[0].value(row)), 0) || 1;
  const x = (index) => left + ((right - left) * index) / Math.max(steps.length - 1, 1);
  const y = (value) => bottom - ((bottom - top) * value) / highest;
  const svg = shape("svg", { viewBox: "0 0 500 150", role: "img", "aria-label": series[0].name });
  for (const value of [0, highest / 2, highest]) {
    svg.append(shape("line", { x1: left, x2: right, y1: y(value), y2: y(value) }));
    svg.append(shape("text", { x: left - 6, y: y(value) + 4, "text-anchor": "end" }, format(value)));
  }
  svg.append(shape("text", { x: left, y: 146 }, "step 1"));
  svg.append(shape("text", { x: right, y: 146, "text-anchor": "end" }, `step ${steps.length}`));
  const keys = series.flatMap(({ name, value }, index) => {
    const points = steps.map((row, step) => `${x(step).toFixed(1)},${y(value(row)).toFixed(1)}`);
    svg.append(shape("polyline", { class: index ? "second" : "", points: [points[0], ...points].join(" ") }));
    return [make("span", index ? "key second" : "key", "● "), `${name}  `];
  });
  svg.onclick = (event) => {
    const share = ((event.offsetX * 500) / svg.clientWidth - left) / (right - left);
    const row = steps[Math.round(Math.min(1, Math.max(0, share)) * (steps.length - 1))];
    if (search.value) filter((search.value = ""));
    row.node.open = true;
    row.node.scrollIntoView({ block: "center" });
  };
  return make("figure", "", make("figcaption", "", ...keys), svg);
}

function plots(steps) {
  if (!steps.length) return [];
  const context = plot(steps, count, [
    { name: "Context tokens", value: (row) => row.tokens },
    { name: "Read from the cache", value: (row) => row.usage.cache_read_tokens },
  ]);
  if (steps.some((row) => row.spent === null)) return [context, make("figure", "faint", "The model's price is unknown.")];
  return [context, plot(steps, dollars, [{ name: "Cost so far", value: (row) => row.spent }])];
}

function filter(query) {
  const wanted = query.trim().toLowerCase();
  const rows = root.rows.filter((row) => !wanted || (row.searchable ??= searchable(root, row)).includes(wanted));
  found.textContent = `${count(rows.length)} of ${count(root.rows.length)}`;
  listing.replaceChildren(timeline(root, rows));
}

const steps = root.rows.filter((row) => row.kind === "model");
const figures = {
  status: root.status,
  steps: count(steps.length),
  "tool calls": count(root.rows.filter((row) => row.kind === "tool" || row.child).length),
  working: duration(root.seconds),
  "tokens in": count(root.usage.input_tokens),
  "tokens out": count(root.usage.output_tokens),
  "cache hits": percent(root.usage.cache_read_tokens, root.usage.input_tokens),
  cost: dollars(root.usage.cost),
};
const search = Object.assign(make("input"), { type: "search", placeholder: "Search this session", ariaLabel: "Search" });
const found = make("span", "faint");
const listing = make("main");
search.oninput = () => filter(search.value);
document.title = root.title || data.root;
document.body.append(
  make("h1", "", document.title),
  make("div", "faint", data.root + (root.rows.length ? `, ${new Date(root.rows[0].at * 1000).toLocaleString()}` : "")),
  make("div", "figures", ...Object.entries(figures).map(([name, value]) => make("div", "", make("b", "", value), make("span", "faint", name)))),
  make("div", "plots", ...plots(steps)),
  make("div", "search", search, found),
  listing,
);
filter("");
