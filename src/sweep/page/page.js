// Draws each reported value against each varied one. Users' text only ever becomes text nodes.

import { scale } from "./scale.js";

/** @import { Scale } from "./scale.js" */

/**
 * @typedef {{ title: string, program: string, runs: number, rows: number, oneIn: number,
 *   seeds: number, varied: string[], reported: string[] }} About
 * @typedef {{ cells: string[], command: string, ok: boolean }} Run
 * @typedef {{ name: string, of: (run: Run) => string }} Column
 * @typedef {{ run: Run, x: number, y: number }} Dot
 */

const PLOT = { width: 480, height: 260, left: 76, right: 462, top: 12, bottom: 232 };
const COLOURS = "#3b82d6 #e08a1e #2fa372 #a066d3 #1aa9bd #c9659f #98902c #8a6f5c #6a78e0 #7d8796";
const PALETTE = COLOURS.split(" ");
const MOST_FAILURES = 50;

/** @param {string} id */
const byId = (id) => /** @type {HTMLInputElement} */ (document.getElementById(id));

/**
 * @param {string} tag An SVG tag begins with `svg:`.
 * @param {Record<string, string | number>} attributes
 * @param {(Node | string)[]} children
 */
function make(tag, attributes, ...children) {
  const node = tag.startsWith("svg:")
    ? document.createElementNS("http://www.w3.org/2000/svg", tag.slice(4))
    : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, `${value}`);
  for (const child of children) node.append(child);
  return node;
}

// A text in the data gives the arguments of the rows that follow it.
/** @type {[About, ...(string | string[])[]]} */
const [about, ...entries] = JSON.parse(byId("data").textContent ?? "");
/** @type {Run[]} */
const runs = [];
let command = "";
for (const entry of entries) {
  if (typeof entry === "string") command = `${about.program} ${entry}`;
  else runs.push({ cells: entry, command, ok: entry.at(-1) === "ok" });
}
const failed = runs.filter((run) => !run.ok);

/** @type {Column[]} */
const columns = ["run", "seed", ...about.varied, ...about.reported, "hash", "status"].map(
  // The apostrophe is only there for spreadsheets.
  (name, index) => ({ name, of: (run) => run.cells[index].replace(/^'(?=[=+\-@\t\r])/, "") }),
);
const varied = columns.slice(2, 2 + about.varied.length);
const reported = columns.slice(2 + about.varied.length, -2);
if (failed.length > 0 || reported.length === 0) {
  reported.push({ name: "share of runs that are ok", of: (run) => `${run.ok}` });
}
const valuesOf = new Map(varied.map((column) => [column, [...new Set(runs.map(column.of))]]));
/** @param {Column} column */
const countOf = (column) => valuesOf.get(column)?.length ?? 1;
/** The value at which a varied path is held in the charts of the others. @type {Map<Column, string>} */
const held = new Map();
/** Each moves one chart's ring to a run. @type {((run?: Run) => void)[]} */
let rings = [];

/** The paths that still vary within the chart against `across`. @param {Column} across */
const freeBeside = (across) => varied.filter((it) => it !== across && !held.has(it));
/** @param {Column[]} free */
const hasColoursFor = (free) => free.reduce((all, it) => all * countOf(it), 1) <= PALETTE.length;

/**
 * The band, the line of means and the dots of one series.
 * @param {Dot[]} dots
 * @param {string} colour
 * @param {boolean} hasMeans
 * @param {boolean} isJoined Whether there is anything between two values across.
 */
function drawSeries(dots, colour, hasMeans, isJoined) {
  const groups = [...Map.groupBy(dots, (dot) => dot.x)].sort(([a], [b]) => a - b);
  const stats = groups.map(([x, group]) => {
    const ys = group.map((dot) => dot.y).sort((a, b) => a - b);
    const outer = Math.floor(ys.length / 10);
    const mean = ys.reduce((a, b) => a + b) / ys.length;
    return { x, mean, top: ys[outer], bottom: ys[ys.length - 1 - outer] };
  });
  const stretches =
    isJoined && stats.length > 1
      ? [stats]
      : stats.map((it) => [-8, 8].map((by) => ({ ...it, x: it.x + by })));
  /** @param {typeof stats} points @param {"mean" | "top" | "bottom"} key */
  const line = (points, key) =>
    points.map((it) => `${it.x.toFixed(1)},${it[key].toFixed(1)}`).join(" ");
  const bands = stretches.map((it) => `M${line(it, "top")} ${line(it.toReversed(), "bottom")}Z`);
  const means = stretches.map((it) => `M${line(it, "mean")}`);
  /** Runs that fall on one spot are drawn once. @param {boolean} ok @param {string} shape */
  const marks = (ok, shape) => {
    const spots = dots
      .filter((dot) => dot.run.ok === ok)
      .map((dot) => `M${dot.x.toFixed(1)},${dot.y.toFixed(0)}${shape}`);
    return [...new Set(spots)].join("");
  };
  return make(
    "svg:g",
    { color: colour },
    make("svg:path", { class: "band", d: hasMeans ? bands.join("") : "" }),
    make("svg:path", { class: "mean", d: hasMeans ? means.join("") : "" }),
    make("svg:path", { class: "dots", d: marks(true, "h0") }),
    make("svg:path", { class: "crosses", d: marks(false, "m-3,-3l6,6m0,-6l-6,6") }),
  );
}

/** @param {Scale} across @param {Scale} up */
function drawAxes(across, up) {
  const { left, right, top, bottom } = PLOT;
  const lines = [
    ...across.ticks.map(([x]) => `M${x},${top}V${bottom}`),
    ...up.ticks.map(([y]) => `M${left},${y}H${right}`),
  ];
  return [
    make("svg:path", { class: "grid", d: lines.join("") }),
    ...across.ticks.map(([x, text]) =>
      make("svg:text", { x, y: bottom + 16, "text-anchor": "middle" }, text),
    ),
    ...up.ticks.map(([y, text]) =>
      make("svg:text", { x: left - 6, y: y + 4, "text-anchor": "end" }, text),
    ),
  ];
}

/** @param {Column} up @param {Column} across */
function drawChart(up, across) {
  const holds = [...held].filter(([column]) => column !== across);
  const chosen = runs.filter((run) => holds.every(([column, value]) => column.of(run) === value));
  const shown = chosen.filter((run) => up.of(run) !== "");
  const caption = make("figcaption", {}, make("strong", {}, across.name));
  if (shown.length === 0) return make("figure", {}, "No run has a value here.", caption);

  const xScale = scale(shown.map(across.of), PLOT.left, PLOT.right, true);
  const yScale = scale(shown.map(up.of), PLOT.bottom, PLOT.top, false);
  const free = freeBeside(across);
  const apart = hasColoursFor(free) ? free : [];
  const series = [
    ...Map.groupBy(shown, (run) => apart.map((it) => it.of(run)).join(" · ")).entries(),
  ];
  const viewBox = `0 0 ${PLOT.width} ${PLOT.height}`;
  const name = `${up.name} against ${across.name}`;
  const svg = make(
    "svg:svg",
    { viewBox, role: "img", "aria-label": name },
    ...drawAxes(xScale, yScale),
  );
  if (shown.every((run) => ["true", "false"].includes(up.of(run)))) svg.classList.add("yes-or-no");
  if (apart.length > 0) caption.append(`${apart.map((it) => it.name).join(" · ")}:`);
  else if (free.length > 0)
    caption.append(`with all values of ${free.map((it) => it.name).join(", ")} together`);
  const dots = series.flatMap(([key, members], index) => {
    // Series stand a little apart, or one would hide another.
    const shift = (index - (series.length - 1) / 2) * 3;
    const own = members.map((run) => ({
      run,
      x: xScale.place(across.of(run)) + shift,
      y: yScale.place(up.of(run)),
    }));
    svg.append(
      drawSeries(own, PALETTE[index], yScale.isNumeric && varied.length > 0, xScale.isNumeric),
    );
    if (apart.length > 0)
      caption.append(make("span", {}, make("b", { style: `color:${PALETTE[index]}` }, "● "), key));
    return own;
  });
  if (shown.some((run) => !run.ok)) caption.append(make("span", { class: "bad" }, "× not ok"));
  if (shown.length < chosen.length) {
    const blank = `${chosen.length - shown.length} of ${chosen.length} runs have no value`;
    caption.append(make("span", { class: "bad" }, `${blank}, and are not drawn`));
  }
  for (const [column, value] of holds)
    caption.append(make("span", {}, `at ${column.name} = ${value}`));
  letChoose(svg, dots);
  return make("figure", {}, svg, caption);
}

/** A click chooses the nearest run, and further ones the others on that spot. @param {Element} svg @param {Dot[]} dots */
function letChoose(svg, dots) {
  const ring = svg.appendChild(make("svg:circle", { class: "chosen", r: 0 }));
  rings.push((run) => {
    const dot = dots.find((it) => it.run === run);
    for (const [name, value] of Object.entries({
      r: dot ? 6 : 0,
      cx: dot?.x ?? 0,
      cy: dot?.y ?? 0,
    }))
      ring.setAttribute(name, `${value}`);
  });
  svg.addEventListener("click", (event) => {
    const [box, { clientX, clientY }] = [
      svg.getBoundingClientRect(),
      /** @type {MouseEvent} */ (event),
    ];
    const [x, y] = [clientX - box.left, clientY - box.top].map(
      (it) => (it * PLOT.width) / box.width,
    );
    const distance = (/** @type {Dot} */ dot) => Math.hypot(dot.x - x, dot.y - y);
    const nearest = dots.reduce((a, b) => (distance(b) < distance(a) ? b : a));
    const spot = dots.filter((dot) => dot.x === nearest.x && dot.y === nearest.y);
    const last = spot.findIndex((dot) => dot.run.cells[0] === byId("run").value);
    choose(spot[(last + 1) % spot.length].run.cells[0]);
  });
}

/** @param {string} number */
function choose(number) {
  const run = runs.find((it) => it.cells[0] === number);
  byId("run").value = number;
  const cells =
    run &&
    columns
      .slice(1)
      .map((column) =>
        make("span", {}, make("span", { class: "name" }, `${column.name} `), column.of(run) || "–"),
      );
  byId("cells").replaceChildren(...(cells ?? ["This page has no such run."]));
  byId("command").textContent = run ? `${run.command} --seed ${run.cells[1]}` : "";
  byId("copy").textContent = "Copy";
  for (const move of rings) move(run);
}

function drawCharts() {
  rings = [];
  const acrosses = varied.length > 0 ? varied : [columns[1]];
  const sections = reported.map((up) =>
    make(
      "section",
      {},
      make("h2", {}, up.name),
      make("div", { class: "charts" }, ...acrosses.map((it) => drawChart(up, it))),
    ),
  );
  byId("charts").replaceChildren(...sections);
  choose(byId("run").value || (runs[0]?.cells[0] ?? ""));
}

/** Holds the longest paths until every chart has a colour for each series, so a band is of seeds alone. */
function drawHolds() {
  for (const column of varied.toSorted((a, b) => countOf(b) - countOf(a))) {
    const values = valuesOf.get(column) ?? [];
    const isNeeded = varied.some((it) => it !== column && !hasColoursFor(freeBeside(it)));
    if (isNeeded && about.oneIn === 1) held.set(column, values[Math.floor(values.length / 2)]);
  }
  for (const [column, values] of varied.length > 1 ? valuesOf : []) {
    const select = document.createElement("select");
    for (const text of ["all values", ...values]) select.add(new Option(text));
    select.selectedIndex = values.findIndex((value) => value === held.get(column)) + 1;
    select.addEventListener("change", () => {
      if (select.selectedIndex === 0) held.delete(column);
      else held.set(column, values[select.selectedIndex - 1]);
      drawCharts();
    });
    byId("holds").append(make("label", {}, `${column.name} `, select));
  }
}

function drawFailures() {
  byId("failures").hidden = failed.length === 0;
  for (const { cells } of failed.slice(0, MOST_FAILURES)) {
    const button = make("button", {}, `run\u00a0${cells[0]}`);
    button.addEventListener("click", () => choose(cells[0]));
    byId("failure-rows").append(
      make("tr", {}, make("td", {}, button), make("td", {}, cells[cells.length - 1])),
    );
  }
  const more = failed.length - MOST_FAILURES;
  if (more > 0) byId("more-failures").textContent = `The CSV file has the other ${more}.`;
}

/** @param {number} number */
const count = (number) => number.toLocaleString("en");
document.title = byId("title").textContent = about.title;
byId("counts").textContent =
  `${count(about.rows)} of ${count(about.runs)} runs, ${count(about.seeds)} for each combination. ` +
  (about.oneIn > 1 ? `This page has a sample of ${count(runs.length)}: ` : "") +
  `${count(runs.length - failed.length)} are ok, and ${count(failed.length)} are not.`;
byId("run").addEventListener("input", () => choose(byId("run").value));
byId("copy").addEventListener("click", async () => {
  getSelection()?.selectAllChildren(byId("command"));
  await navigator.clipboard.writeText(byId("command").textContent ?? "");
  byId("copy").textContent = "Copied";
});
drawHolds();
drawCharts();
drawFailures();
