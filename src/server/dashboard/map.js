// The live map: which view, layer and deck are shown, and when to fetch them again.

import { forgetUndo } from "./actions.js";
import { messageOf, read, readRaster, refresher } from "./api.js";
import { Camera } from "./camera.js";
import { byId, find, say, show, toggle } from "./dom.js";
import { showHover } from "./hover.js";
import { inspect, refreshInspector } from "./inspector.js";
import { showLegend } from "./legend.js";
import { historyOf } from "./moments.js";
import { imageOf, paint } from "./paint.js";

/** @import { Status, View } from "./api.js" */
/** @import { Point } from "./camera.js" */
/** @import { Overlay, Scene } from "./paint.js" */

/** Of a map with more cells than this, only the part around the camera is fetched. */
const WHOLE_UP_TO = 1 << 20;
const VIEWS_FRESH_MS = 2000;

const canvas = find("map", HTMLCanvasElement);
const chosen = choiceInAddress();
/** @type {Overlay} */
const overlay = { hiddenKinds: new Set() };
/** @type {View[]} */
let views = [];
/** @type {Scene | undefined} */
let scene;
let viewsRead = -Infinity;
/** Tells one state of the world from the next. */
let version = "";
let lastFrame = 0;
/** @type {number | undefined} */
let lastSpan;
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
  picked: (cell) => select(scene && inside(cell)),
});

/** The address holds the choice, so that a reload or a bookmark keeps it. */
function choiceInAddress() {
  const address = new URLSearchParams(location.hash.slice(1));
  return {
    view: address.get("view") ?? "",
    layer: address.get("layer") ?? "",
    deck: Math.trunc(Number(address.get("deck"))) || 0,
  };
}

const currentView = () => views.find((view) => view.name === chosen.view);

function isHuge() {
  const { min, max } = currentView()?.bounds ?? { min: [0, 0], max: [0, 0] };
  return (max[0] - min[0] + 1) * (max[1] - min[1] + 1) > WHOLE_UP_TO;
}

/** @param {Point} cell */
function inside(cell) {
  const view = currentView();
  if (!view) return;
  const { bounds, margin } = view;
  const fits = cell.every(
    (at, axis) => at >= bounds.min[axis] - margin && at <= bounds.max[axis] + margin,
  );
  return fits ? cell : undefined;
}

/**
 * @param {Point} [cell]
 * @param {number} [first] The entity to show first.
 */
function select(cell, first) {
  overlay.selected = cell;
  inspect(
    cell && {
      view: chosen.view,
      x: cell[0],
      y: cell[1],
      deck: chosen.deck,
      ...(first && { first }),
    },
  );
  if (cell) {
    byId("side").scrollTop = 0;
    // On a narrow screen the inspector lies over the foot of the page, and the map must stay clear.
    byId("viewport").scrollIntoView({ block: "nearest" });
  }
  repaint();
}

function repaint() {
  if (paintPending) return;
  paintPending = true;
  requestAnimationFrame(() => {
    paintPending = false;
    paint(canvas, camera, scene, overlay);
    showHover(scene, overlay.hovered);
  });
}

/**
 * Takes the map away until its next raster, and ends the selection, since a click on what is drawn
 * would go to another place.
 */
function leave() {
  scene = undefined;
  canvas.dataset.shows = "";
  select();
}

/** @param {Partial<typeof chosen>} change */
function choose(change) {
  const [{ view, deck }, { selected }] = [chosen, overlay];
  Object.assign(chosen, change);
  showChoices();
  if (chosen.view !== view || chosen.deck !== deck) leave();
  if (chosen.view !== view) camera.fit();
  else if (chosen.deck !== deck) select(selected);
  refresh();
}

/**
 * Goes to an entity, and inspects it.
 * @param {{id: number, view: string, at: number[]}} entity
 */
export function reveal({ id, view, at: [x, y, deck] }) {
  choose({ view, deck });
  if (chosen.view !== view || chosen.deck !== deck) return;
  camera.reveal([x, y]);
  select([x, y], id);
}

/** Brings the choice in line with what the world has, and shows it. */
function showChoices() {
  const view = currentView() ?? views.at(0);
  byId("no-map").hidden = Boolean(view);
  for (const id of ["map-tools", "zoom", "legend"]) byId(id).hidden = !view;
  if (!view) return;
  const { name, layers, bounds } = view;
  chosen.view = name;
  chosen.layer = (layers.find((it) => it.name === chosen.layer) ?? layers.at(0))?.name ?? "";
  chosen.deck = Math.min(Math.max(chosen.deck, bounds.min[2]), bounds.max[2]);
  camera.setBounds(bounds);
  const hash = `#${new URLSearchParams({ ...chosen, deck: String(chosen.deck) })}`;
  if (hash !== location.hash) history.replaceState(null, "", hash);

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

/** What is in view, with a quarter more on each side to pan into. */
function surroundings() {
  const { left, top, right, bottom } = camera.visible();
  const [x, y] = [(right - left) >> 2, (bottom - top) >> 2];
  return { left: left - x, top: top - y, right: right + x, bottom: bottom + y };
}

/** Reads the views, which change when another world is loaded. */
async function readViews() {
  [views, viewsRead] = [await read("maps"), performance.now()];
  const { view, deck } = chosen;
  showChoices();
  if (!currentView() || chosen.view !== view || chosen.deck !== deck) {
    leave();
    camera.fit();
  } else if (overlay.selected && !inside(overlay.selected)) {
    select();
  }
}

const refresh = refresher(canvas, async () => {
  try {
    if (performance.now() - viewsRead > VIEWS_FRESH_MS) await readViews();
    const { view, layer, deck } = chosen;
    if (currentView()) {
      const raster = await readRaster({ view, layer, deck, ...(isHuge() && surroundings()) });
      const image = await imageOf(raster);
      if (view !== chosen.view || deck !== chosen.deck) return image.close();
      scene?.image.close();
      scene = { view, deck, raster, image };
      showLegend(raster, overlay.hiddenKinds, repaint);
      canvas.dataset.shows = `${view} ${layer} ${deck}`;
      repaint();
    }
    say("map-error", "");
  } catch (error) {
    // The world may have been replaced by one with other maps. The next status tries again.
    [viewsRead, version] = [-Infinity, ""];
    say("map-error", `This map is out of date: ${messageOf(error)}`);
  }
});

/** @param {Status} status */
export function updateMap(status) {
  const [{ frame, hash }, span] = [status, historyOf(status)?.span];
  // The world has been replaced.
  if (frame < lastFrame || span !== lastSpan) forgetUndo();
  [lastFrame, lastSpan] = [frame, span];
  // Without a hash, a command may have changed the world even if no step has run.
  if (hash && `${frame} ${hash}` === version) return;
  // A paused world changes only by a command, which may have been a load.
  if (hash) viewsRead = -Infinity;
  version = `${frame} ${hash}`;
  refresh();
  refreshInspector();
}

byId("zoom-in").onclick = () => camera.zoom(1.5);
byId("zoom-out").onclick = () => camera.zoom(1 / 1.5);
byId("fit").onclick = () => camera.fit();
byId("deck-down").onclick = () => choose({ deck: chosen.deck - 1 });
byId("deck-up").onclick = () => choose({ deck: chosen.deck + 1 });
byId("close-inspector").onclick = () => select();
addEventListener("hashchange", () => choose(choiceInAddress()));
addEventListener("keydown", (event) => {
  if (event.key === "Escape" && !document.querySelector(":popover-open")) select();
});
