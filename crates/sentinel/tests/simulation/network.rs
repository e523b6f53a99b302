//! Connections as TCP makes them: ordered, with a loss as a delay, and now and then reset.

use std::collections::VecDeque;

use resp::Protocol;
use resp::Value;
use russet_sentinel::{Event, LinkId, Words};

use crate::server::text;
use crate::world::{Step, World, host};

const RETRANSMISSION: u64 = 200;

pub enum Packet {
    Open,
    Command(Words),
    Opened,
    Reply(Value),
    Reset,
}

pub struct Connection {
    pub link: LinkId,
    /// The sentinel that has made it, and its target.
    pub ends: [usize; 2],
    /// What is on its way to each end.
    pub queues: [VecDeque<Packet>; 2],
    pub is_open_at: [bool; 2],
    pub is_subscribed: bool,
    /// A sentinel has yet to answer, and reads no further until it has.
    pub is_waiting: bool,
    pub transaction: Option<Vec<Words>>,
}

pub const CLIENT: usize = 0;
pub const TARGET: usize = 1;

pub fn texts(words: &Words) -> Vec<&str> {
    words.iter().map(|word| str::from_utf8(word).unwrap()).collect()
}

impl World {
    pub fn connect(&mut self, link: LinkId, from: usize, to: usize) {
        self.nodes[from].links.insert(link, self.connections.len());
        self.connections.push(Connection {
            link,
            ends: [from, to],
            queues: Default::default(),
            is_open_at: [true, false],
            is_subscribed: false,
            is_waiting: false,
            transaction: None,
        });
        self.post(self.connections.len() - 1, TARGET, Packet::Open);
    }

    pub fn post(&mut self, connection: usize, end: usize, packet: Packet) {
        self.connections[connection].queues[end].push_back(packet);
        let delay = self.random.u64(1..=self.max_delay);
        self.schedule(delay, Step::Deliver { connection, end });
    }

    pub fn hang_up(&mut self, connection: usize) {
        let Connection { ends, is_open_at, .. } = &mut self.connections[connection];
        if std::mem::take(&mut is_open_at[TARGET]) {
            self.nodes[ends[TARGET]].accepted.remove(&connection);
            self.post(connection, CLIENT, Packet::Reset);
        }
    }

    /// What it has sent may still arrive, long after.
    pub fn abandon(&mut self, connection: usize) {
        self.connections[connection].is_open_at[CLIENT] = false;
        self.post(connection, TARGET, Packet::Reset);
    }

    pub fn deliver(&mut self, connection: usize, end: usize) {
        let Connection { ends, is_open_at, is_waiting, link, .. } = self.connections[connection];
        let (node, again) = (ends[end], Step::Deliver { connection, end });
        if self.is_cut(ends[1 - end], node) || self.random.f32() < self.loss {
            if !is_open_at[CLIENT] && self.random.u8(..20) == 0 {
                self.connections[connection].queues[end].clear();
                return self.hang_up(connection);
            }
            return self.schedule(RETRANSMISSION, again);
        }
        if self.now < self.nodes[node].stalls_until
            || end == TARGET && is_waiting && is_open_at[end]
        {
            return self
                .schedule(self.nodes[node].stalls_until.saturating_sub(self.now) + 5, again);
        }
        let Some(packet) = self.connections[connection].queues[end].pop_front() else { return };
        match packet {
            Packet::Open if self.nodes[node].is_up => {
                self.connections[connection].is_open_at[TARGET] = true;
                self.nodes[node].accepted.insert(connection);
                self.post(connection, CLIENT, Packet::Opened);
            }
            Packet::Open => self.post(connection, CLIENT, Packet::Reset),
            _ if !is_open_at[end] => {}
            Packet::Reset if end == TARGET => self.hang_up(connection),
            Packet::Reset => self.feed(node, Event::Closed { link, reason: "reset".into() }),
            Packet::Opened => {
                self.feed(node, Event::Connected { link, local_ip: host(node).parse().unwrap() });
            }
            Packet::Reply(value) => self.feed(node, Event::Received { link, value }),
            Packet::Command(words) if node < self.servers.len() => {
                let reply = self.serve(connection, node, words);
                self.post(connection, CLIENT, Packet::Reply(reply));
            }
            Packet::Command(words) if matches!(&words[0][..], b"PING" | b"CLIENT") => {
                self.post(connection, CLIENT, Packet::Reply(text("PONG")));
            }
            Packet::Command(words) => {
                self.connections[connection].is_waiting = true;
                let (ticket, protocol) = (connection as u64, Protocol::Resp2);
                self.feed(node, Event::Command { ticket, words, protocol });
            }
        }
    }

    fn serve(&mut self, connection: usize, node: usize, words: Words) -> Value {
        let transaction = &mut self.connections[connection].transaction;
        match &texts(&words)[..] {
            ["MULTI"] => *transaction = Some(Vec::new()),
            ["EXEC"] => {
                let queued = transaction.take().unwrap().into_iter();
                return Value::Array(queued.map(|it| self.serve(connection, node, it)).collect());
            }
            _ if transaction.is_some() => transaction.as_mut().unwrap().push(words),
            ["SUBSCRIBE", _] => self.connections[connection].is_subscribed = true,
            ["PUBLISH", channel, hello] => {
                for other in self.clients_of(node, true) {
                    let message = Value::Array(vec![text("message"), text(*channel), text(*hello)]);
                    self.post(other, CLIENT, Packet::Reply(message));
                }
            }
            ["CLIENT", "KILL", _, kind] => {
                let others = self.clients_of(node, *kind == "pubsub").into_iter();
                others.filter(|&other| other != connection).for_each(|other| self.hang_up(other));
            }
            ["INFO"] => {
                let follows = |&it: &usize| {
                    self.servers[it].upstream == Some(node) && self.servers[it].synced_at.is_some()
                };
                return self.servers[node].info(self.now, (0..self.servers.len()).filter(follows));
            }
            words => return self.servers[node].run(self.now, words),
        }
        text("OK")
    }

    fn clients_of(&self, node: usize, are_subscribed: bool) -> Vec<usize> {
        let all = self.nodes[node].accepted.iter().copied();
        all.filter(|&it| self.connections[it].is_subscribed == are_subscribed).collect()
    }
}
