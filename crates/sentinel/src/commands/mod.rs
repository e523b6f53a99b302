//! SENTINEL, ROLE and PUBLISH.

mod configure;
mod describe;

use resp::{Protocol, Reply};

use crate::address::Address;
use crate::group::{Group, PRIMARY, Phase};
use crate::hello::{CHANNEL, Hello, valid_id};
use crate::io::{Action, Host, Level, Words, natural, parsed};
use crate::machine::Sentinel;
use crate::member::Kind;
use crate::shared::Shared;

/// When the reply may leave.
enum Release {
    Now,
    OnceSaved,
    /// There is none yet: the command runs again after the next lookup of a name.
    OnceResolved,
}

type Outcome = Result<Release, String>;

fn lower(word: &[u8]) -> String {
    quoted(word).to_ascii_lowercase()
}

fn quoted(word: &[u8]) -> String {
    String::from_utf8_lossy(&word[..word.len().min(128)]).into_owned()
}

impl Sentinel {
    pub(crate) fn obey(&mut self, ticket: u64, words: Words, protocol: Protocol, host: &dyn Host) {
        let mut reply = Reply::new(protocol);
        let borrowed: Vec<_> = words.iter().map(Vec::as_slice).collect();
        let reply = match self.run(&borrowed, &mut reply, host) {
            Ok(Release::Now) => Ok(reply),
            Ok(Release::OnceSaved) => return self.cx.answer_once_saved(ticket, reply),
            Ok(Release::OnceResolved) => return self.parked.push((ticket, words, protocol)),
            Err(error) => Err(error),
        };
        self.cx.actions.push_back(Action::Answer { ticket, reply });
    }

    fn run(&mut self, words: &[&[u8]], reply: &mut Reply, host: &dyn Host) -> Outcome {
        match (words.first().map(|name| lower(name)).as_deref(), words) {
            (Some("sentinel"), [_, name, args @ ..]) => {
                return self.subcommand(&lower(name), args, reply, host);
            }
            (Some("role"), [_]) => {
                reply.array(2);
                reply.bulk("sentinel");
                reply.bulks(self.groups.values().map(|group| &group.name));
            }
            (Some("publish"), [_, channel, message]) if *channel == CHANNEL.as_bytes() => {
                Hello::parse(message).into_iter().for_each(|hello| self.hear(hello));
                reply.count(1);
            }
            (Some("publish"), _) => {
                return Err("ERR Only HELLO messages are accepted by Sentinel instances.".into());
            }
            _ => return Err("ERR syntax error".into()),
        }
        Ok(Release::Now)
    }

    fn subcommand(
        &mut self,
        name: &str,
        args: &[&[u8]],
        reply: &mut Reply,
        host: &dyn Host,
    ) -> Outcome {
        match (name, args) {
            ("myid", []) => reply.bulk(&self.cx.id),
            ("masters", []) => {
                reply.array(self.groups.len());
                self.groups.values().for_each(|group| group.portray(&self.cx, PRIMARY, reply));
            }
            ("master", [name]) => {
                let (group, cx) = self.group(name)?;
                group.portray(cx, PRIMARY, reply);
            }
            ("replicas" | "slaves" | "sentinels", [group]) => {
                let (group, cx) = self.group(group)?;
                group.portray_all(
                    cx,
                    if name == "sentinels" { Kind::Peer } else { Kind::Replica },
                    reply,
                );
            }
            ("get-master-addr-by-name", [name]) => match self.group(name) {
                Ok((group, cx)) => {
                    let Address { host, port } = cx.shown(group.current_primary());
                    reply.bulks([host, port.to_string()]);
                }
                Err(_) => reply.null_array(),
            },
            ("info-cache", names) => self.info_cache(names, reply),
            ("pending-scripts", []) => self.cx.scripts.describe(self.cx.now, reply),
            ("ckquorum", [name]) => reply.status(&check_quorum(self.group(name)?.0)?),
            ("is-master-down-by-addr", [host, port, epoch, candidate]) => {
                return self.give_opinion(host, port, epoch, candidate, reply);
            }
            ("failover", [name]) => return self.force_failover(name, reply),
            ("simulate-failure", kinds) => self.simulate_failure(kinds, reply)?,
            ("debug", pairs) => self.debug(pairs, reply)?,
            ("config", [verb, args @ ..]) => return self.config(verb, args, reply, host),
            ("monitor", [name, host, port, quorum]) => {
                return self.start_monitoring(name, host, port, quorum, reply);
            }
            ("set", [name, options @ ..]) => return self.set(name, options, reply, host),
            ("remove", [name]) => {
                let (group, cx) = self.group(name)?;
                group.disconnect(cx);
                group.tell(cx, Level::Warning, "-monitor", PRIMARY);
                let serial = group.serial;
                self.groups.remove(&serial);
                return self.confirm_change(reply);
            }
            ("reset", [pattern]) => {
                let mut count = 0;
                for group in self.groups.values_mut() {
                    if host.matches(pattern, group.name.as_bytes()) {
                        group.reset(&mut self.cx);
                        count += 1;
                    }
                }
                reply.count(count);
                self.cx.disk.note_change();
                return Ok(Release::OnceSaved);
            }
            ("flushconfig", []) => return self.confirm_change(reply),
            _ => return Err("ERR syntax error".into()),
        }
        Ok(Release::Now)
    }

    fn group(&mut self, name: &[u8]) -> Result<(&mut Group, &mut Shared), &'static str> {
        let group = self.groups.values_mut().find(|group| group.name.as_bytes() == name);
        Ok((group.ok_or("ERR No such master with that name")?, &mut self.cx))
    }

    fn confirm_change(&mut self, reply: &mut Reply) -> Outcome {
        self.cx.disk.note_change();
        self.stir();
        reply.ok();
        Ok(Release::OnceSaved)
    }

    fn give_opinion(
        &mut self,
        host: &[u8],
        port: &[u8],
        epoch: &[u8],
        candidate: &[u8],
        reply: &mut Reply,
    ) -> Outcome {
        let numbers = parsed(port).zip(natural(epoch));
        let (port, epoch) = numbers.ok_or("ERR value is not an integer or out of range")?;
        let candidate = match candidate {
            b"*" => None,
            id => Some(valid_id(id).ok_or("ERR Invalid run ID")?),
        };
        let cx = &mut self.cx;
        let address = Address::new(host, port).inspect(|address| _ = cx.look_up(address));
        let is_asked_of = |group: &&mut Group| {
            address.as_ref().is_some_and(|it| cx.is_same(it, &group.members[PRIMARY].address))
        };
        let group = self.groups.values_mut().find(is_asked_of);
        let is_down = group.as_ref().is_some_and(|group| group.members[PRIMARY].is_down());
        reply.array(3);
        reply.flag(is_down && cx.tilt_since.is_none());
        let Some((group, candidate)) = group.zip(candidate) else {
            reply.bulk("*");
            reply.count(0);
            return Ok(Release::Now);
        };
        group.consider_vote(cx, epoch, candidate);
        reply.bulk(group.vote.leader.as_deref().unwrap_or("*"));
        reply.integer(group.vote.epoch as i64);
        Ok(if cx.disk.has_epochs() { Release::Now } else { Release::OnceSaved })
    }

    fn force_failover(&mut self, name: &[u8], reply: &mut Reply) -> Outcome {
        let (group, cx) = self.group(name)?;
        if group.failover.is_some() {
            return Err("INPROG Failover already in progress".into());
        }
        if group.best_replica(cx).is_none() {
            return Err("NOGOODSLAVE No suitable replica to promote".into());
        }
        if cx.tilt_since.is_some() {
            return Err("ERR This Sentinel is in TILT mode, and starts no failover".into());
        }
        cx.log(Level::Notice, format!("Executing user requested FAILOVER of '{}'", group.name));
        if !group.stand(cx, Phase::Appointed) {
            return Err("ERR The epoch cannot be raised any further".into());
        }
        reply.ok();
        Ok(Release::OnceSaved)
    }

    fn simulate_failure(&mut self, kinds: &[&[u8]], reply: &mut Reply) -> Result<(), &'static str> {
        const KINDS: [&str; 2] = ["crash-after-election", "crash-after-promotion"];
        let kinds: Vec<_> = kinds.iter().map(|kind| lower(kind)).collect();
        if kinds.iter().any(|kind| kind != "help" && !KINDS.contains(&kind.as_str())) {
            return Err("ERR Unknown failure simulation specified");
        }
        let is_given = |word| kinds.iter().any(|kind| kind == word);
        [self.cx.crashes_after_election, self.cx.crashes_after_promotion] = KINDS.map(is_given);
        for kind in KINDS.into_iter().filter(|kind| is_given(kind)) {
            self.cx.warn(format!("Failure simulation: {kind}"));
        }
        if is_given("help") {
            reply.bulks(KINDS)
        } else {
            reply.ok()
        }
        Ok(())
    }
}

fn check_quorum(group: &Group) -> Result<String, String> {
    let usable =
        1 + group.all(Kind::Peer).filter(|it| !it.is_down() && !it.peer.is_displaced).count();
    let lacks = [
        (group.options.quorum, "the specified quorum for this master"),
        (group.majority(), "the majority and authorize a failover"),
    ];
    let lacks = lacks.iter().filter(|(needed, _)| usable < *needed);
    let lacks: Vec<_> =
        lacks.map(|(_, what)| format!("Not enough available Sentinels to reach {what}")).collect();
    if lacks.is_empty() {
        Ok(format!(
            "OK {usable} usable Sentinels. Quorum and failover authorization can be reached"
        ))
    } else {
        Err(format!("NOQUORUM {usable} usable Sentinels. {}", lacks.join(". ")))
    }
}
