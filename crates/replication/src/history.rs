//! The replication stream as this server has it: its ids, its offset and its backlog.

use std::collections::VecDeque;

use keyspace::{Drainer, Log};

use super::spool::Spool;

/// How many points of the replication log keep their offsets. An older step counts as the oldest of them.
const MARKS: usize = 1024;
/// The drainer's buffer shrinks again once it has grown past this.
const LARGEST_KEPT: usize = 4 << 20;

/// Forty random hexadecimal digits.
pub fn random_id() -> String {
    (0..40).map(|_| fastrand::digit(16)).collect()
}

/// A point in a stream.
#[derive(Clone, PartialEq, Eq)]
pub struct Position {
    pub id: String,
    /// How many bytes come before it.
    pub offset: u64,
    /// The database that is selected there.
    pub db: u32,
}

pub struct History {
    pub now: Position,
    /// The id that the stream had before, and up to which offset.
    pub previous: Option<(String, u64)>,
    /// Without one, changes are not counted, and so the position stands for no data.
    pub backlog: Option<Spool>,
    drainer: Drainer,
    drained: Vec<u8>,
    /// Numbers of the replication log, and the offsets after them.
    marks: VecDeque<(u64, u64)>,
}

impl Default for History {
    fn default() -> Self {
        Self {
            now: Position { id: random_id(), offset: 0, db: 0 },
            previous: None,
            backlog: None,
            drainer: Drainer::default(),
            drained: Vec::new(),
            marks: VecDeque::new(),
        }
    }
}

impl History {
    /// Starts over, with data that stands at a position of another stream.
    pub fn restart_at(&mut self, position: Position) {
        self.backlog = Some(Spool::starting_at(position.offset));
        self.now = position;
        self.previous = None;
        self.marks.clear();
    }

    /// Has a backlog from now on.
    pub fn keep(&mut self) {
        if self.backlog.is_none() {
            self.restart_at(Position { id: random_id(), ..self.now.clone() });
        }
    }

    /// Goes on under another id. Those who know the old one can still resume.
    pub fn rename(&mut self, id: String) {
        self.previous = Some((std::mem::replace(&mut self.now.id, id), self.now.offset));
    }

    /// The data is no longer what the stream has made it, so nobody may resume from or to it.
    pub fn disown(&mut self) {
        self.now.id = random_id();
        self.previous = None;
    }

    /// Whether it can go on for someone who has this many bytes of the stream with this id.
    pub fn resumes(&self, id: &[u8], offset: u64) -> bool {
        let is_id = |own: &str| id.eq_ignore_ascii_case(own.as_bytes());
        let was_id = self.previous.as_ref().is_some_and(|(id, end)| is_id(id) && offset <= *end);
        let has = |backlog: &Spool| (backlog.start()..=backlog.end()).contains(&offset);
        (is_id(&self.now.id) || was_id) && self.backlog.as_ref().is_some_and(has)
    }

    #[inline]
    pub fn append(&mut self, bytes: &[u8]) {
        if let Some(backlog) = &mut self.backlog {
            backlog.append(bytes);
            self.now.offset += bytes.len() as u64;
        }
    }

    /// Takes the replication log's new steps. A replica has them only from a transaction that made it one.
    pub fn drain(&mut self, log: &Log, is_primary: bool) {
        let last = log.last();
        if last == self.drainer.drained() {
            return;
        }
        let mut bytes = std::mem::take(&mut self.drained);
        self.drainer.drain(log, last, &mut bytes);
        if is_primary {
            self.append(&bytes);
        } else {
            self.disown();
        }
        bytes.clear();
        bytes.shrink_to(LARGEST_KEPT);
        self.drained = bytes;
        if self.marks.len() == MARKS {
            self.marks.pop_front();
        }
        self.marks.push_back((last, self.now.offset));
    }

    /// Has the replication log's next step say its database, for a reader who starts here.
    pub fn forget_database(&mut self) {
        self.drainer.forget_database();
    }

    /// A step of the replication log that is within the stream up to an offset, and if possible the last.
    pub fn step_before(&self, offset: u64) -> u64 {
        let count = self.marks.partition_point(|&(_, end)| end <= offset);
        count.checked_sub(1).map_or(0, |index| self.marks[index].0)
    }

    /// An offset by which a drained step of the replication log is in the stream.
    pub fn offset_after(&self, sequence: u64) -> u64 {
        let mark = self.marks.get(self.marks.partition_point(|&(last, _)| last < sequence));
        if sequence == 0 { 0 } else { mark.map_or(0, |&(_, offset)| offset) }
    }
}
