//! Where the memory is, and holding the clients to `maxmemory-clients`.

use std::cmp::Reverse;

use config::{Config, MemoryShare};
use keyspace::IndexBytes;
use stats::{Counters, Stat};

use super::Engine;
use crate::clients::ClientHandle;
use crate::observers::Step;

/// A lower limit would close clients that do nothing unusual.
const LEAST_CLIENT_MEMORY: usize = 128 << 10;

/// Where the memory is, in bytes.
#[derive(Default)]
pub struct Usage {
    pub dataset: usize,
    pub tables: usize,
    pub clients: usize,
    pub tracking: usize,
    pub scripts: usize,
    /// Of these, only what is in use counts against `maxmemory`.
    pub indexes: IndexBytes,
    /// What an empty server has.
    pub fixed: usize,
    /// The log on its way to the AOF and the replicas. Evicting keys would only add to it, so it
    /// does not count against `maxmemory`.
    pub log: usize,
}

impl Usage {
    /// It needs no stripe.
    pub fn of(engine: &Engine, step: &Step) -> Self {
        let totals = step.totals();
        Self {
            dataset: totals.values().map(|db| db.entry_bytes.max(0) as usize).sum(),
            tables: totals.values().map(|db| db.overhead_bytes.max(0) as usize).sum(),
            log: engine.host.log_bytes(engine) + engine.keyspace.outbox.size().1,
            ..Self::beside_keys(engine)
        }
    }

    fn beside_keys(engine: &Engine) -> Self {
        Self {
            clients: engine.clients.all().iter().map(|client| client.buffer_bytes()).sum(),
            tracking: engine.audience.tracking.bytes(),
            scripts: engine.scripting.cache.bytes()[0] + engine.scripting.functions.source_bytes(),
            indexes: engine.keyspace.indexer.get().map(|it| it.bytes()).unwrap_or_default(),
            fixed: engine.keyspace.fixed_bytes(),
            ..Self::default()
        }
    }

    pub fn total(&self) -> usize {
        let Self { dataset, tables, clients, tracking, scripts, indexes, fixed, log } = self;
        let indexes = indexes.in_use + indexes.passing;
        dataset + tables + clients + tracking + scripts + indexes + fixed + log
    }
}

impl Engine {
    /// Tells the keyspace of the clients' buffers and all else that is no key.
    pub(crate) fn review_memory(&self) {
        let usage = Usage::beside_keys(self);
        self.keyspace.totals.set_memory_beside_keys(usage.total() - usage.indexes.passing);
    }

    /// Closes the clients with the largest buffers until all fit in `maxmemory-clients`.
    pub(crate) fn evict_clients(&self, config: &Config, by: &Counters) {
        let Some(limit) = client_memory_limit(config) else { return };
        let evictable = self.clients.all().into_iter().filter(|client| client.may_be_evicted());
        let mut clients: Vec<_> = evictable.map(|client| (client.buffer_bytes(), client)).collect();
        let mut total: usize = clients.iter().map(|(bytes, _)| bytes).sum();
        if total > limit {
            clients.sort_unstable_by_key(|(bytes, _)| Reverse(*bytes));
        }
        for (bytes, client) in clients {
            if total <= limit {
                break;
            }
            total -= bytes;
            client.kill_for("maxmemory-clients", Stat::EvictedClients, by);
        }
    }
}

/// Closes a client that alone is over `maxmemory-clients`.
pub(crate) fn evict_if_too_large(client: &ClientHandle, config: &Config, by: &Counters) {
    let is_over = client_memory_limit(config).is_some_and(|limit| client.buffer_bytes() > limit);
    if is_over && client.may_be_evicted() {
        client.kill_for("maxmemory-clients", Stat::EvictedClients, by);
    }
}

fn client_memory_limit(config: &Config) -> Option<usize> {
    let bytes = match config.maxmemory_clients {
        MemoryShare::Bytes(bytes) => bytes,
        MemoryShare::Percent(share) => config.maxmemory / 100 * u64::from(share),
    };
    (bytes > 0).then(|| (bytes as usize).max(LEAST_CLIENT_MEMORY))
}
