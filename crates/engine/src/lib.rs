//! Clients and their commands, without sockets or files.
//!
//! The modules are listed from the bottom up, and each uses only those before it. The exception is the
//! three in the middle: a handler gets a [`Context`], which shows the [`Engine`], which has the handlers.

// What is known of a command.
pub mod args;

pub mod command;

// What all clients share.
mod read_mostly;

pub mod acl;

pub mod clients;

mod pubsub;

pub mod observers;

pub mod diagnostics;
pub mod scripting;

pub mod restrictions;

// One client, and what its commands work with.
mod client;

mod context;
mod declaration;
mod engine;

// Running commands.
mod admission;

mod execution;

// Where commands come from, and the server's own work.
mod connection;
mod cron;
mod replay;
mod topology;

pub use client::{Client, ReplicaHandshake, Replies, Wait};
pub use clients::{BlockOn, ClientHandle, Link, Origin, PushQueue, Timeout};
pub use command::ChannelKind;
pub use connection::Connection;
pub use context::{Context, Rewrite, expect_work};
pub use cron::Cron;
pub use declaration::{
    Command, Family, FieldName, Fields, Handler, HandlerWith, Locker, Module, Registry,
};
pub use engine::{
    AskShards, Bodies, Definition, Definitions, Engine, Host, NoHost, RULES_KIND, Redefine,
    Redefined, Usage,
};
pub use execution::DeferredReply;
pub use observers::{Edit, KeyMut, Staging, Step, wake_waiters};
pub use replay::{Applier, Halt, Importer, Replayer};
pub use restrictions::{Endpoint, Freshness, Health, LeaseProof, Route, Routing};
pub use topology::{Exporter, Intake, OwnSlots, Shards};

/// The version that clients gate features on.
pub const REDIS_VERSION: &str = "8.8.0";

/// What nearly every family of commands needs.
pub mod prelude {
    pub use keyspace::{Error, Event, Result, quoted};
    pub use store::{Key, Text, Type};

    pub use crate::args::{Args, Keyword, Options, at_least, integer, integer_within};
    pub use crate::command::flags::*;
    pub use crate::command::{ChannelKind, Channels, Keys, Traits};
    pub use crate::declaration::{lock_all_if_nested, token_if_nested};
    pub use crate::{Command, Context, Edit, Family, KeyMut, Step, expect_work};
}
