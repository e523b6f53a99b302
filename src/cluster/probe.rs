//! Whether the server can run commands, without which its node renews no lease.

use std::sync::Arc;
use std::time::Duration;

use engine::Engine;
use persistence::Persistence;
use tokio::runtime::Handle;
use tokio::time::sleep;

const POLL: Duration = Duration::from_millis(20);

/// Is done once all that a command may have to wait for has moved.
///
/// A server that answers LOADING or BUSY, or whose disk hangs, is of no use to a client either. But
/// to count it as failed helps only if a replica can take its place. Otherwise that would take the
/// whole cluster down, where Redis's stays up.
pub async fn run(
    engine: Arc<Engine>,
    persistence: Arc<Persistence>,
    workers: Arc<[Handle]>,
    is_replaceable: bool,
) {
    for worker in &*workers {
        _ = worker.spawn(async {}).await;
    }
    if is_replaceable {
        until(|| !refuses_commands(&engine)).await;
        engine.keyspace.wait_for_a_held_stripe().await;
        // A disk that fails gives clients an error, and does not keep them waiting.
        _ = persistence.aof.commit(engine.keyspace.aof_log.last()).await;
    } else {
        tokio::select! {
            biased;
            () = until(|| refuses_commands(&engine)) => {}
            () = engine.keyspace.wait_for_a_held_stripe() => {}
        }
    }
}

fn refuses_commands(engine: &Engine) -> bool {
    let restrictions = engine.restrictions();
    restrictions.loading || restrictions.busy.is_some()
}

async fn until(holds: impl Fn() -> bool) {
    while !holds() {
        sleep(POLL).await;
    }
}
