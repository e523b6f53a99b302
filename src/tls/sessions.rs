//! The sessions that clients may resume: rustls's cache, with a time limit.

use std::sync::Arc;
use std::time::Instant;

use engine::config::Config;
use rustls::server::{ServerSessionMemoryCache, StoresServerSessions};

/// The cache reserves its table at once, so it cannot be without a limit.
const MAX_SESSIONS: usize = 1_000_000;

#[derive(Debug)]
pub struct Cache {
    /// Each value ends in the millisecond, counted from `created`, at which it expires.
    sessions: Arc<ServerSessionMemoryCache>,
    created: Instant,
    lifetime_millis: u64,
}

impl Cache {
    pub fn new(config: &Config) -> Self {
        let size = match config.tls_session_cache_size {
            size @ 1..MAX_SESSIONS => size,
            _ => MAX_SESSIONS,
        };
        Self {
            // It keeps one place free.
            sessions: ServerSessionMemoryCache::new(size + 1),
            created: Instant::now(),
            lifetime_millis: config.tls_session_cache_timeout * 1000,
        }
    }

    fn now(&self) -> u64 {
        self.created.elapsed().as_millis() as u64
    }

    fn unless_expired(&self, stored: &[u8]) -> Option<Vec<u8>> {
        let (session, expiry) = stored.split_last_chunk()?;
        (self.now() < u64::from_le_bytes(*expiry)).then(|| session.to_vec())
    }
}

impl StoresServerSessions for Cache {
    fn put(&self, id: Vec<u8>, mut session: Vec<u8>) -> bool {
        session.extend((self.now() + self.lifetime_millis).to_le_bytes());
        self.sessions.put(id, session)
    }

    fn get(&self, id: &[u8]) -> Option<Vec<u8>> {
        self.unless_expired(&self.sessions.get(id)?)
    }

    fn take(&self, id: &[u8]) -> Option<Vec<u8>> {
        self.unless_expired(&self.sessions.take(id)?)
    }

    fn can_cache(&self) -> bool {
        true
    }
}
