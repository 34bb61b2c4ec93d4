// The scale of the layer's colours, and a key for each kind of mark that hides or shows it.

import { byId, make, say, show, toggle } from "./dom.js";
import { amount, number } from "./format.js";
import { colourOf, initialOf } from "./marks.js";
import { rampOf, valueAt } from "./paint.js";

/** @import { Raster } from "./api.js" */

/**
 * @param {Raster} raster
 * @param {Set<string>} hiddenKinds
 * @param {() => void} repaint
 */
export function showLegend(raster, hiddenKinds, repaint) {
  const { range, unit, kinds, knee } = raster;
  say("low", number(range[0]));
  say("high", amount(range[1], unit));
  say("middle", knee ? `${number(valueAt(raster, 0.5))} (log)` : "");
  byId("ramp").style.background = `linear-gradient(90deg, ${rampOf(unit).join(", ")})`;
  const keys = kinds.toSorted().map((kind) => {
    const key = toggle(kind, !hiddenKinds.has(kind), () => {
      if (!hiddenKinds.delete(kind)) hiddenKinds.add(kind);
      showLegend(raster, hiddenKinds, repaint);
      repaint();
    });
    key.prepend(make("i", { ariaHidden: "true" }, initialOf(kind)));
    key.style.setProperty("--mark", colourOf(kind));
    return key;
  });
  show(byId("kinds"), keys);
}
