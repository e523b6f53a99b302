//! Runs the analyser over a database, and tells how far it is.

use std::time::{Duration, Instant};

use analyzer::live::{self, Scanner, USUAL_RATE};
use analyzer::{Analysis, Options};
use axum::response::Response;
use serde_json::json;

use super::Parameters;
use super::streaming::{admit, stream};
use crate::client::Client;
use crate::failure::Result;

const PROGRESS_PERIOD: Duration = Duration::from_millis(200);
const TREEMAP_PREFIXES: usize = 500;

pub(super) async fn serve(client: Client, Parameters { db, .. }: Parameters) -> Result<Response> {
    let place = admit(&client.site.analyses, "analyses")?;
    Ok(stream(client, place, move |client, sender| {
        client.read_locally()?;
        let databases = client.may("info", &[]).then(|| live::databases(client).ok());
        let databases = databases.flatten().unwrap_or_default();
        let expected = databases.iter().find(|it| it.0 == db).map(|it| it.1);
        let mut analysis =
            Analysis::new(Options { prefixes: TREEMAP_PREFIXES, ..Options::default() });
        let (mut scanner, mut told_at) = (Scanner::new(USUAL_RATE), Instant::now());
        scanner.scan(client, db, &mut analysis, |seen| {
            if told_at.elapsed() > PROGRESS_PERIOD {
                told_at = Instant::now();
                _ = sender.try_send(json!({ "seen": seen, "expected": expected }));
            }
            !sender.is_closed()
        })?;
        scanner.finish(&mut analysis);
        let report = analysis.finish(format!("database {db}").as_bytes());
        _ = sender.blocking_send(json!({ "report": report, "expected": expected }));
        Ok(())
    }))
}
