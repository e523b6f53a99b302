//! In a cluster: asking every shard for its share of an answer.
//!
//! The node that a client asks sends the same command to each primary, with one more word that says
//! what it wants. A primary replies with one string, which only the asking code reads.

use std::time::{Duration, Instant};

use engine::Shards;
use engine::prelude::*;
use resp::Value;
use search::{Document, Host, Name, Query, Statistics};

/// What the asking node wants of a shard.
pub(super) enum Wish {
    /// Its part of what the scores need.
    Statistics,
    /// Its results, scored by the sum of those if there is one.
    Share(Option<Statistics>),
}

const STATISTICS: u8 = b'?';
const SHARE: u8 = b'=';

/// Who has sent a command.
pub(super) enum Asker {
    /// A client of a server that has all keys.
    Client,
    /// A client of a node of a cluster.
    ClientOfCluster,
    Node(Wish),
}

/// Who has sent a command, and its words without a node's wish.
pub(super) fn asker<'a>(ctx: &Context, words: &'a [&'a [u8]]) -> Result<(Asker, &'a [&'a [u8]])> {
    if ctx.asked_slots().is_none() {
        return Ok((
            if ctx.config.cluster_enabled { Asker::ClientOfCluster } else { Asker::Client },
            words,
        ));
    }
    let (wish, words) = match words {
        [words @ .., [STATISTICS]] => (Wish::Statistics, words),
        [words @ .., [SHARE]] => (Wish::Share(None), words),
        [words @ .., [SHARE, bytes @ ..]] => {
            (Wish::Share(Some(readable(Statistics::decode(bytes))?)), words)
        }
        _ => return Err(Error::Syntax),
    };
    Ok((Asker::Node(wish), words))
}

pub(super) fn readable<T>(decoded: Option<T>) -> Result<T> {
    decoded.ok_or(Error::message("what another node has sent cannot be read"))
}

/// A client's command on its way to the shards.
pub(super) struct Question {
    words: Vec<Name>,
    is_scored: bool,
}

impl Question {
    pub(super) fn new(words: &[&[u8]]) -> Self {
        Self { words: words.iter().map(|&word| word.into()).collect(), is_scored: false }
    }

    /// With `is_scored`, the shards are first asked for their statistics.
    pub(super) fn of_query(words: &[&[u8]], query: &Query, is_scored: bool) -> Self {
        // The shards' own default may be another.
        let dialect = [b'0' + query.dialect()];
        Self { is_scored, ..Self::new(&[words, &[b"DIALECT", &dialect]].concat()) }
    }

    fn ask_for(&self, wish: &[u8], shards: &Shards) -> Result<Vec<Vec<u8>>> {
        let words: Vec<&[u8]> = self.words.iter().map(|word| &**word).chain([wish]).collect();
        let text = |reply| readable(if let Value::Text(text) = reply { Some(text) } else { None });
        shards.ask(&words)?.into_iter().map(text).collect()
    }

    /// Each shard's share.
    pub(super) fn ask(&self, shards: &Shards) -> Result<Vec<Vec<u8>>> {
        let mut wish = vec![SHARE];
        if self.is_scored {
            let mut sum = Statistics::default();
            for part in self.ask_for(&[STATISTICS], shards)? {
                sum.add(readable(Statistics::decode(&part))?);
            }
            wish.extend(sum.encode());
        }
        self.ask_for(&wish, shards)
    }

    /// As [`Self::ask`], and reads each.
    pub(super) fn ask_and_read<T>(
        &self,
        shards: &Shards,
        read: fn(&[u8]) -> Option<T>,
    ) -> Result<Vec<T>> {
        self.ask(shards)?.iter().map(|share| readable(read(share))).collect()
    }
}

/// For the work on the shards' shares, which reads no key and is on a thread that may block.
pub(super) struct Merging(Option<Instant>);

impl Merging {
    /// In milliseconds, where 0 is none.
    pub(super) fn within(timeout: u64) -> Self {
        Self(Instant::now().checked_add(Duration::from_millis(timeout)).filter(|_| timeout > 0))
    }
}

impl Host for Merging {
    fn check_time(&mut self) -> search::Result {
        if self.0.is_some_and(|deadline| Instant::now() >= deadline) {
            return Err(search::Error::timed_out());
        }
        Ok(())
    }

    fn expect_long(&mut self) -> search::Result {
        self.check_time()
    }

    fn read(&mut self, _: &[u8], _: &mut dyn FnMut(Document)) {
        unreachable!("the shards have read the keys");
    }
}
