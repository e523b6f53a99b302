//! What is known of one server or one other sentinel.

use crate::address::Address;
use crate::io::Millis;
use crate::link::Link;
use crate::report::Report;
use crate::shared::Shared;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Primary,
    Replica,
    Peer,
}

impl Kind {
    pub fn word(self) -> &'static str {
        match self {
            Self::Primary => "master",
            Self::Replica => "slave",
            Self::Peer => "sentinel",
        }
    }
}

pub(crate) struct Member {
    pub kind: Kind,
    pub address: Address,
    pub commands: Link,
    /// Subscribed to hellos. Only a server has it.
    pub hellos: Link,
    pub greeted_at: Option<Millis>,
    /// The last fault that was logged, which is not logged again.
    pub complaint: String,
    pub pulse: Pulse,
    pub server: Server,
    pub peer: Peer,
}

pub(crate) struct Pulse {
    pub pinged_at: Option<Millis>,
    /// The first ping without a good reply, or the loss of the link.
    pub silent_since: Option<Millis>,
    pub replied_at: Millis,
    pub replied_well_at: Millis,
    /// Subjectively.
    pub down_since: Option<Millis>,
    /// A primary has restarted, and has not answered PONG since.
    pub loading_since: Option<Millis>,
    pub was_told_to_kill_script: bool,
}

#[derive(Default)]
pub(crate) struct Server {
    pub report: Report,
    pub info: Option<Vec<u8>>,
    pub asked_at: Option<Millis>,
    /// When the INFO of the report was sent, which is the earliest that it may describe.
    pub reported_at: Option<Millis>,
    pub role_since: Millis,
    /// How long before that it was last known to have its earlier role.
    pub role_gap: Millis,
    /// It has been seen as a replica since it was last started or taken for the primary.
    pub has_followed: bool,
    /// Since when a replica has been seen, without a break, not to follow the primary.
    pub astray_since: Option<Millis>,
    pub repointing: Repointing,
    /// The history that a replica had from the primary when it was last linked, in its present run.
    pub copied_history: Option<String>,
    /// The primary has restarted a moment ago.
    pub restart: Option<Restart>,
}

#[derive(Clone, Copy)]
pub(crate) struct Restart {
    /// When its earlier run was last known to be there.
    pub last_alive_at: Millis,
    /// When it was first found, or last found to be loading.
    pub noticed_at: Millis,
}

/// A replica's part in the failover that this sentinel leads.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Repointing {
    #[default]
    NotBegun,
    Sent(Millis),
    Syncing,
    Done,
}

#[derive(Default)]
pub(crate) struct Peer {
    pub id: String,
    pub heard_at: Millis,
    /// Another sentinel answers at its address, and must not be counted in its place.
    pub is_displaced: bool,
    pub asked_at: Option<Millis>,
    /// When it last said that the primary is down.
    pub agreed_at: Option<Millis>,
    pub vote: Vote,
    /// The last in which it has answered a request for its vote.
    pub answered_epoch: u64,
}

#[derive(Default)]
pub(crate) struct Vote {
    pub epoch: u64,
    /// The file does not keep this.
    pub leader: Option<String>,
}

impl Member {
    pub fn new(kind: Kind, address: Address, now: Millis) -> Self {
        let mut server = Server { role_since: now, ..Server::default() };
        server.report.is_primary = kind == Kind::Primary;
        Self {
            kind,
            address,
            commands: Link::default(),
            hellos: Link::default(),
            greeted_at: None,
            complaint: String::new(),
            pulse: Pulse {
                pinged_at: None,
                silent_since: Some(now),
                replied_at: now,
                replied_well_at: now,
                down_since: None,
                loading_since: None,
                was_told_to_kill_script: false,
            },
            server,
            peer: Peer { heard_at: now, ..Peer::default() },
        }
    }

    pub fn new_peer(address: Address, id: String, now: Millis) -> Self {
        let mut member = Self::new(Kind::Peer, address, now);
        member.peer.id = id;
        member
    }

    pub fn is_down(&self) -> bool {
        self.pulse.down_since.is_some()
    }

    pub fn is_reachable(&self) -> bool {
        self.commands.is_open() && !self.is_down()
    }

    pub fn has_reported_since(&self, moment: Millis) -> bool {
        self.server.reported_at.is_some_and(|at| at >= moment)
    }

    pub fn follows(&self, cx: &Shared, primary: &Address) -> bool {
        self.server.report.upstream.as_ref().is_some_and(|it| cx.is_same(it, primary))
    }

    pub fn lose_commands(&mut self, cx: &mut Shared) {
        self.commands.close(cx);
        self.pulse.silent_since.get_or_insert(cx.now);
        self.server.astray_since = None;
    }

    pub fn disconnect(&mut self, cx: &mut Shared) {
        self.lose_commands(cx);
        self.hellos.close(cx);
    }
}
