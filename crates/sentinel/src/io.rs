//! What passes between the state machine and the program around it.

use std::net::IpAddr;

use resp::{Protocol, Reply, Value};

pub type Millis = u64;
pub type Words = Vec<Vec<u8>>;

/// One attempt at an outgoing connection. It is never used for another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LinkId {
    pub(crate) group: u64,
    pub(crate) serial: u64,
}

/// Questions that have an answer at once.
pub trait Host {
    fn is_executable(&self, path: &[u8]) -> bool;
    /// Whether a glob-style pattern matches.
    fn matches(&self, pattern: &[u8], text: &[u8]) -> bool;
}

pub enum Event {
    /// The time that [`crate::Sentinel::wake_at`] gave has come.
    Woken,
    Connected {
        link: LinkId,
        local_ip: IpAddr,
    },
    Received {
        link: LinkId,
        value: Value,
    },
    /// The connection has ended, or could not be made.
    Closed {
        link: LinkId,
        reason: String,
    },
    /// A client's SENTINEL, ROLE or PUBLISH. It gets one [`Action::Answer`], perhaps later.
    Command {
        ticket: u64,
        words: Words,
        protocol: Protocol,
    },
    /// The outcome of the last [`Action::Save`].
    Saved(Result<(), String>),
    /// With no addresses if the lookup has failed.
    Resolved {
        host: String,
        ips: Vec<IpAddr>,
    },
    ScriptStarted {
        id: u64,
        pid: u32,
    },
    ScriptEnded {
        id: u64,
        ending: Ending,
    },
}

#[derive(Clone, Copy)]
pub enum Ending {
    Code(i32),
    Signal(i32),
}

pub enum Action {
    Connect {
        link: LinkId,
        host: String,
        port: u16,
    },
    Send {
        link: LinkId,
        words: Words,
    },
    Close {
        link: LinkId,
    },
    /// An error starts with its code.
    Answer {
        ticket: u64,
        reply: Result<Reply, String>,
    },
    /// Durably replace the file's `sentinel` lines. One save runs at a time.
    Save(Vec<Words>),
    Resolve(String),
    /// Log an event, and publish it on the channel of its name.
    Announce {
        level: Level,
        event: &'static str,
        detail: String,
    },
    Log {
        level: Level,
        text: String,
    },
    SetLogLevel(&'static str),
    /// The first word is the program.
    RunScript {
        id: u64,
        words: Words,
    },
    KillScript {
        id: u64,
    },
    /// End the process at once, as SENTINEL SIMULATE-FAILURE has asked.
    Crash,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    Verbose,
    Notice,
    /// Such events also go to the notification script.
    Warning,
}

pub(crate) fn words<const N: usize>(words: [&str; N]) -> Words {
    words.map(|word| word.as_bytes().to_vec()).into()
}

pub(crate) fn parsed<T: std::str::FromStr>(word: &[u8]) -> Option<T> {
    str::from_utf8(word).ok()?.parse().ok()
}

/// An epoch or a duration, which must fit the protocol's signed integers.
pub(crate) fn natural(word: &[u8]) -> Option<u64> {
    parsed::<i64>(word)?.try_into().ok()
}
