//! The dashboard's files, which are built into the program. No path reaches the disk.

use axum::Router;
use axum::http::header;
use axum::routing::get;

macro_rules! files {
    ($kind:literal: $($name:literal)*) => {
        [$((concat!("/", $name), $kind, include_str!(concat!("../dashboard/", $name)))),*]
    };
}

pub(super) fn routes<S: Clone + Send + Sync + 'static>() -> Router<S> {
    let page = [("/", "text/html; charset=utf-8", include_str!("../dashboard/index.html"))];
    let scripts = files!("text/javascript; charset=utf-8":
        "main.js" "api.js" "dom.js" "format.js" "controls.js" "speed.js" "health.js" "profile.js"
        "readings.js" "map.js" "camera.js" "paint.js" "inspector.js" "chart.js" "marks.js"
        "events.js" "token.js" "standstill.js" "saves.js" "keys.js" "actions.js" "search.js"
        "hover.js" "legend.js" "table.js" "timeline.js" "moments.js" "pins.js" "lockstep.js"
        "arrows.js"
    );
    let style = files!("text/css; charset=utf-8": "frame.css" "cards.css" "timeline.css");
    let icon = files!("image/svg+xml": "icon.svg");
    [&page[..], &scripts, &style, &icon].concat().into_iter().fold(
        Router::new(),
        |router, (path, kind, text)| {
            router.route(path, get(([(header::CONTENT_TYPE, kind)], text)))
        },
    )
}
