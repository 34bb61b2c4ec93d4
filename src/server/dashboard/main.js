// Feeds each panel from the server's stream of events. While that is open, this page is a client.

import { updateControls } from "./controls.js";
import { showHealth, showOffline } from "./health.js";
import { updateMap } from "./map.js";
import { showProfile } from "./profile.js";
import { showReadings } from "./readings.js";
import { showSpeed } from "./speed.js";

/** @import { Profile, Status } from "./api.js" */

const RETRY_MS = 1500;

function connect() {
  const events = new EventSource("api/events");
  events.onmessage = (event) => {
    if (document.hidden) return;
    /** @type {{status: Status, profile: Profile}} */
    const { status, profile } = JSON.parse(event.data);
    showHealth(status);
    updateControls(status);
    showSpeed(status);
    showProfile(profile, status.wall_seconds);
    showReadings(status);
    updateMap(status);
  };
  // By itself, the browser would give up after a refusal.
  events.onerror = () => {
    events.close();
    showOffline();
    setTimeout(connect, RETRY_MS);
  };
}

// The token is in a cookie by now, and should stay out of bookmarks and screenshots.
history.replaceState(null, "", location.pathname);
connect();
