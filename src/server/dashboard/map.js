// The live map: which view, layer and deck are shown, when to fetch them again, and the legend.

import { messageOf, read, readRaster, refresher } from "./api.js";
import { Camera } from "./camera.js";
import { byId, find, make, say, show, toggle } from "./dom.js";
import { amount, number } from "./format.js";
import { inspect, refreshInspector } from "./inspector.js";
import { colourOf, initialOf } from "./marks.js";
import { GROUND_NAMES, NO_LEVEL, imageOf, paint, rampOf } from "./paint.js";

/** @import { Status, View } from "./api.js" */
/** @import { Point } from "./camera.js" */
/** @import { Overlay, Scene } from "./paint.js" */

/** Of a map with more cells than this, only the part around the camera is fetched. */
const WHOLE_UP_TO = 1 << 20;
const VIEWS_FRESH_MS = 2000;

const canvas = find("map", HTMLCanvasElement);
const chosen = { view: "", layer: "", deck: 0 };
/** @type {Overlay} */
const overlay = { hiddenKinds: new Set() };
/** @type {View[]} */
let views = [];
/** @type {Scene | undefined} */
let scene;
let viewsRead = -Infinity;
/** Tells one state of the world from the next. */
let version = "";
let paintPending = false;

const camera = new Camera(canvas, {
  moved() {
    repaint();
    if (isHuge()) refresh();
  },
  hovered(cell) {
    overlay.hovered = cell && inside(cell);
    repaint();
  },
  picked: (cell) => select(inside(cell)),
});

const currentView = () => views.find((view) => view.name === chosen.view);

function isHuge() {
  const { min, max } = currentView()?.bounds ?? { min: [0, 0], max: [0, 0] };
  return (max[0] - min[0] + 1) * (max[1] - min[1] + 1) > WHOLE_UP_TO;
}

/** @param {Point} cell */
function inside(cell) {
  const bounds = currentView()?.bounds;
  return bounds && cell.every((at, axis) => at >= bounds.min[axis] && at <= bounds.max[axis])
    ? cell
    : undefined;
}

/** @param {Point} [cell] */
function select(cell) {
  overlay.selected = cell;
  inspect(cell && { view: chosen.view, x: cell[0], y: cell[1], deck: chosen.deck });
  repaint();
}

function repaint() {
  if (paintPending) return;
  paintPending = true;
  requestAnimationFrame(() => {
    paintPending = false;
    paint(canvas, camera, scene, overlay);
    say("hover", overlay.hovered ? describe(overlay.hovered) : "");
  });
}

/** @param {Point} cell */
function describe([x, y]) {
  if (!scene) return "";
  const {
    left,
    top,
    width,
    step,
    columns,
    ground,
    levels,
    range,
    unit,
    kinds,
    markCells,
    markKinds,
  } = scene.raster;
  const index = Math.floor((y - top) / step) * columns + Math.floor((x - left) / step);
  const level = levels[index] ?? NO_LEVEL;
  const value = Number(
    (range[0] + ((range[1] - range[0]) * level) / (NO_LEVEL - 1)).toPrecision(3),
  );
  const here = markKinds.filter((_, mark) => markCells[mark] === (y - top) * width + x - left);
  const reading = level === NO_LEVEL ? GROUND_NAMES[ground[index]] : `≈ ${amount(value, unit)}`;
  return [`${x}, ${y}`, reading, ...[...new Set(here)].map((kind) => kinds[kind])].join("  ·  ");
}

/** @param {Partial<typeof chosen>} change */
function choose(change) {
  const otherView = change.view !== undefined && change.view !== chosen.view;
  Object.assign(chosen, change);
  showChoices();
  if (otherView) {
    scene = undefined;
    camera.fit();
  }
  select(otherView ? undefined : overlay.selected);
  refresh();
}

/** Brings the choice in line with what the world has, and shows it. */
function showChoices() {
  const view = currentView() ?? views.at(0);
  byId("no-map").hidden = Boolean(view);
  byId("map-tools").hidden = byId("legend").hidden = !view;
  if (!view) return;
  const { name, layers, bounds } = view;
  chosen.view = name;
  chosen.layer = (layers.find((it) => it.name === chosen.layer) ?? layers.at(0))?.name ?? "";
  chosen.deck = Math.min(Math.max(chosen.deck, bounds.min[2]), bounds.max[2]);
  camera.setBounds(bounds);

  show(
    byId("views"),
    views.map((it) => toggle(it.name, it === view, () => choose({ view: it.name }))),
  );
  show(
    byId("layers"),
    layers.map((it) => toggle(it.name, it.name === chosen.layer, () => choose({ layer: it.name }))),
  );
  byId("views").hidden = views.length < 2;
  byId("decks").hidden = bounds.min[2] === bounds.max[2];
  say("deck", `deck ${chosen.deck}`);
  find("deck-down", HTMLButtonElement).disabled = chosen.deck === bounds.min[2];
  find("deck-up", HTMLButtonElement).disabled = chosen.deck === bounds.max[2];
}

/** @param {Scene} scene */
function showLegend({ raster: { range, unit, kinds } }) {
  say("low", number(range[0]));
  say("high", amount(range[1], unit));
  byId("ramp").style.background = `linear-gradient(90deg, ${rampOf(unit).join(", ")})`;
  const { hiddenKinds } = overlay;
  const keys = kinds.toSorted().map((kind) => {
    const key = toggle(kind, !hiddenKinds.has(kind), () => {
      if (!hiddenKinds.delete(kind)) hiddenKinds.add(kind);
      if (scene) showLegend(scene);
      repaint();
    });
    key.prepend(make("i", { ariaHidden: "true" }, initialOf(kind)));
    key.style.setProperty("--mark", colourOf(kind));
    return key;
  });
  show(byId("kinds"), keys);
}

/** What is in view, with a quarter more on each side to pan into. */
function surroundings() {
  const { left, top, right, bottom } = camera.visible();
  const [x, y] = [(right - left) >> 2, (bottom - top) >> 2];
  return { left: left - x, top: top - y, right: right + x, bottom: bottom + y };
}

const refresh = refresher(async () => {
  try {
    if (performance.now() - viewsRead > VIEWS_FRESH_MS) {
      [views, viewsRead] = [await read("maps"), performance.now()];
      showChoices();
    }
    const asked = { ...chosen };
    const raster =
      currentView() && (await readRaster({ ...asked, ...(isHuge() && surroundings()) }));
    const next = raster && { raster, image: await imageOf(raster) };
    if (asked.view !== chosen.view) return;
    scene?.image.close();
    scene = next;
    if (scene) showLegend(scene);
    canvas.dataset.shows = scene ? `${asked.view} ${asked.layer} ${asked.deck}` : "";
    repaint();
  } catch (error) {
    // The world may have been replaced by one with other maps. The next status tries again.
    [viewsRead, version] = [-Infinity, ""];
    say("hover", messageOf(error));
  }
});

/** @param {Status} status */
export function updateMap(status) {
  const now = `${status.frame} ${status.hash}`;
  if (now === version) return;
  // A paused world changes only by a command, which may have been a load.
  if (status.hash) viewsRead = -Infinity;
  version = now;
  refresh();
  refreshInspector();
}

byId("zoom-in").onclick = () => camera.zoom(1.5);
byId("zoom-out").onclick = () => camera.zoom(1 / 1.5);
byId("fit").onclick = () => camera.fit();
byId("deck-down").onclick = () => choose({ deck: chosen.deck - 1 });
byId("deck-up").onclick = () => choose({ deck: chosen.deck + 1 });
byId("close-inspector").onclick = () => select();
addEventListener("keydown", (event) => event.key === "Escape" && select());
