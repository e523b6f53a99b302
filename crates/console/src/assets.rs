//! The console's files, which are part of the program.

use analyzer::output::{SCRIPTS, STYLE};
use axum::http::{StatusCode, Uri, header};
use axum::response::IntoResponse;

use super::client::Client;
use super::failure::{Failure, Result};

macro_rules! files {
    ($($name:literal)*) => { &[$(($name, include_str!(concat!("../assets/", $name)))),*] };
}

const FILES: &[(&str, &str)] = files! {
    "index.html" "console.css" "icon.svg" "app.js" "api.js" "chart.js" "overview.js" "memory.js"
    "keys.js" "value.js" "activity.js" "events.js" "topology.js"
};

pub(super) async fn serve(uri: Uri, _: Client) -> Result<impl IntoResponse> {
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
