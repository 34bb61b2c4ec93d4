// Feeds each panel from the server's events.

import { updateControls } from "./controls.js";
import { listen } from "./events.js";
import { showHealth, showLoss } from "./health.js";
import "./keys.js";
import { showLockstep } from "./lockstep.js";
import { updateMap } from "./map.js";
import { showPins } from "./pins.js";
import { showProfile } from "./profile.js";
import { showReadings } from "./readings.js";
import { updateSaves } from "./saves.js";
import { listMatches } from "./search.js";
import { forgetSpeed, showSpeed } from "./speed.js";
import { showTimeline } from "./timeline.js";

/** @import { Event } from "./events.js" */

/** The last event, if it came while the page was hidden. @type {Event | undefined} */
let unseen;

/** @param {Event} event */
function showEvent(event) {
  unseen = document.hidden ? event : undefined;
  if (unseen) return;
  const { status, profile } = event;
  showHealth(status);
  updateControls(status);
  showTimeline(status, profile.step_s);
  showPins(status);
  showSpeed(status, profile.step_s);
  showLockstep(status);
  showProfile(profile, status.wall_seconds);
  showReadings(status);
  updateMap(status);
  listMatches();
  updateSaves();
}

// The token is in a cookie by now, and should stay out of bookmarks and screenshots.
history.replaceState(null, "", location.pathname + location.hash);
document.addEventListener("visibilitychange", () => unseen && showEvent(unseen));
listen(showEvent, (cause) => {
  unseen = undefined;
  showLoss(cause);
  forgetSpeed();
});
