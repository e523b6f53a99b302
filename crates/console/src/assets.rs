//! The console's files, which are part of the program. They hold no data, and so need no login.

use analyzer::output::{SCRIPTS, STYLE};
use axum::http::{StatusCode, Uri, header};
use axum::response::IntoResponse;

use super::failure::{Failure, Result};

macro_rules! files {
    ($($name:literal)*) => { &[$(($name, include_str!(concat!("../assets/", $name)))),*] };
}

const FILES: &[(&str, &str)] = files! {
    "index.html" "icon.svg" "console.css" "views.css" "api.js" "app.js" "chart.js" "controls.js"
    "countdown.js" "figures.js" "health.js" "live.js" "login.js" "morph.js" "place.js" "pulse.js"
    "status.js" "views/activity.js" "views/cells.js" "views/events.js" "views/hot-keys.js"
    "views/index.js" "views/keys.js" "views/memory.js" "views/overview.js" "views/rules.js"
    "views/search.js" "views/slot-moves.js" "views/topology.js" "views/value.js"
};

pub(super) async fn serve(uri: Uri) -> Result<impl IntoResponse> {
    let name = Some(uri.path().trim_start_matches('/')).filter(|name| !name.is_empty());
    let name = name.unwrap_or("index.html");
    let mut all = FILES.iter().chain(&SCRIPTS).chain(&[("report.css", STYLE)]);
    let missing = || Failure(StatusCode::NOT_FOUND, "There is no such page.".into());
    let &(_, text) = all.find(|file| file.0 == name).ok_or_else(missing)?;
    let kind = match name.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/javascript; charset=utf-8",
    };
    Ok(([(header::CONTENT_TYPE, kind)], text))
}
