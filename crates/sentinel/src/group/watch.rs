//! Keeping links to the members, probing them, and judging from their replies which are down.

use std::net::IpAddr;

use resp::Value;

use super::{Group, PRIMARY};
use crate::hello::{CHANNEL, Hello};
use crate::io::{Level, LinkId, Millis, words};
use crate::link::Expected;
use crate::member::{Kind, Member};
use crate::report::Report;
use crate::shared::Shared;

/// The bounds of the time that connecting may take.
const CONNECT_PATIENCE: (Millis, Millis) = (2000, 5000);
/// The period of INFO for a replica that a failover waits for.
const EAGER_INFO: Millis = 50;
/// And for any other replica, while something is amiss.
const ALERT_INFO: Millis = 1000;

/// How the name of a link for commands ends. Redis's sentinels end theirs with only `-cmd`.
const COMMANDS_SUFFIX: &str = "-russet-cmd";

/// Whether a client of this name is one of Russet's sentinels.
pub fn is_own_client_name(name: &[u8]) -> bool {
    name.starts_with(b"sentinel-") && name.ends_with(COMMANDS_SUFFIX.as_bytes())
}

impl Group {
    pub(super) fn keep_links(&mut self, cx: &mut Shared, index: usize) {
        let (member, down_after) = (&mut self.members[index], self.options.down_after);
        let patience = down_after.clamp(CONNECT_PATIENCE.0, CONNECT_PATIENCE.1);
        if member.commands.is_stuck(cx, down_after / 2, false) {
            member.lose_commands(cx);
        }
        member.commands.connect(cx, self.serial, &member.address, patience);
        if member.kind != Kind::Peer {
            // It hears at least its own hellos.
            if member.hellos.is_stuck(cx, 3 * cx.periods.publish, true) {
                member.hellos.close(cx);
            }
            member.hellos.connect(cx, self.serial, &member.address, patience);
        }
    }

    /// The member that has this link, and whether it is the one for commands.
    fn owner(&mut self, link: LinkId) -> Option<(usize, bool)> {
        self.stir();
        let index =
            self.members.iter().position(|it| it.commands.is(link) || it.hellos.is(link))?;
        Some((index, self.members[index].commands.is(link)))
    }

    pub fn on_connected(&mut self, cx: &mut Shared, id: LinkId, local_ip: IpAddr) {
        let Some((index, is_for_commands)) = self.owner(id) else { return };
        let (member, options) = (&mut self.members[index], &self.options);
        let is_peer = member.kind == Kind::Peer;
        let (user, password) = match is_peer {
            false => (&options.user[..], &options.password),
            true if cx.settings.password.is_empty() => (&[][..], &cx.identity.password),
            true => (&cx.settings.user[..], &cx.settings.password),
        };
        let mut greeting = Vec::new();
        if !password.is_empty() {
            let login = [&b"AUTH"[..], user, password].into_iter().filter(|it| !it.is_empty());
            greeting.push((login.map(<[u8]>::to_vec).collect(), Expected::Success("AUTH")));
        }
        let suffix = if is_for_commands { COMMANDS_SUFFIX } else { "-pubsub" };
        let name = format!("sentinel-{:.8}{suffix}", cx.id);
        greeting.push((words(["CLIENT", "SETNAME", &name]), Expected::Nothing));
        if is_peer {
            greeting.push((words(["SENTINEL", "MYID"]), Expected::Id));
        }
        if is_for_commands {
            member.pulse.pinged_at = None;
            member.greeted_at = None;
            member.server.asked_at = None;
            member.peer.asked_at = None;
        } else {
            greeting.push((words(["SUBSCRIBE", CHANNEL]), Expected::Success("SUBSCRIBE")));
        }
        let link = if is_for_commands { &mut member.commands } else { &mut member.hellos };
        link.note_open(cx.now, local_ip);
        for (words, expected) in greeting {
            link.send(cx, if is_peer { words } else { options.respelt(words) }, expected);
        }
    }

    pub fn on_closed(&mut self, cx: &mut Shared, link: LinkId, reason: &str) {
        match self.owner(link) {
            Some((index, true)) => {
                if !self.members[index].commands.is_open() {
                    self.complain(cx, index, format!("cannot be reached: {reason}"));
                }
                self.members[index].lose_commands(cx);
            }
            Some((index, false)) => self.members[index].hellos.close(cx),
            None => {}
        }
    }

    /// Takes in a reply, or gives back the hello that has come instead.
    pub fn on_value(&mut self, cx: &mut Shared, id: LinkId, value: Value) -> Option<Hello> {
        let (index, is_for_commands) = self.owner(id)?;
        let member = &mut self.members[index];
        let link = if is_for_commands { &mut member.commands } else { &mut member.hellos };
        let Some((expected, sent_at)) = link.note_reply(cx.now, matches!(value, Value::Error(_)))
        else {
            let Value::Array(items) = value else { return None };
            let [_, _, Value::Text(message)] = &items[..] else { return None };
            return Hello::parse(message);
        };
        match (expected, value) {
            (Expected::Pong, value) => self.on_pong(cx, index, &value),
            (Expected::Info, Value::Text(info)) => self.on_info(cx, index, info, sent_at),
            (Expected::Id, Value::Text(id)) => {
                member.peer.is_displaced = id != member.peer.id.as_bytes();
            }
            (Expected::Opinion { config_epoch, epoch }, Value::Array(items)) => {
                self.on_opinion(cx, index, config_epoch, epoch, &items);
            }
            (Expected::Success(command), Value::Error(error)) => {
                // An unknown command's error goes on to quote the arguments, such as a password.
                let error = error.split(", with args").next().unwrap_or_default();
                self.complain(cx, index, format!("refuses {command}: {error:.200}"));
            }
            _ => {}
        }
        None
    }

    fn complain(&mut self, cx: &mut Shared, index: usize, complaint: String) {
        if self.members[index].complaint != complaint {
            cx.log(Level::Notice, format!("The {} {complaint}", self.describe(cx, index)));
            self.members[index].complaint = complaint;
        }
    }

    fn on_pong(&mut self, cx: &mut Shared, index: usize, value: &Value) {
        let pulse = &mut self.members[index].pulse;
        pulse.replied_at = cx.now;
        let error = if let Value::Error(error) = value { error.as_str() } else { "" };
        let is_pong = matches!(value, Value::Text(text) if text == b"PONG");
        if is_pong {
            pulse.loading_since = None;
        }
        match error.split(' ').next() {
            code if is_pong || matches!(code, Some("LOADING" | "MASTERDOWN")) => {
                pulse.silent_since = None;
                pulse.replied_well_at = cx.now;
                pulse.was_told_to_kill_script = false;
            }
            Some("BUSY") => {
                if pulse.down_since.is_some() && !pulse.was_told_to_kill_script {
                    pulse.was_told_to_kill_script = true;
                    self.send(cx, index, words(["SCRIPT", "KILL"]), Expected::Nothing);
                }
            }
            _ => {
                // Only a new link logs in again, which may work once the server is set right.
                let Member { commands, pulse, .. } = &self.members[index];
                let since = commands.open.as_ref().map_or(cx.now, |open| open.since);
                if cx.now >= since + cx.periods.least_link_age {
                    self.members[index].lose_commands(cx);
                } else if pulse.down_since.is_none() {
                    self.complain(cx, index, format!("refuses PING: {error:.200}"));
                }
            }
        }
    }

    fn on_info(&mut self, cx: &mut Shared, index: usize, info: Vec<u8>, sent_at: Millis) {
        let Member { server, pulse, kind, .. } = &mut self.members[index];
        let Some(report) = Report::parse(&String::from_utf8_lossy(&info), &server.report) else {
            return;
        };
        let earlier = std::mem::replace(&mut server.report, report);
        let report = &server.report;
        let has_restarted = !earlier.run_id.is_empty() && earlier.run_id != report.run_id;
        let has_new_role = earlier.is_primary != report.is_primary;
        if has_restarted && *kind == Kind::Primary && self.options.reboot_down_after > 0 {
            pulse.loading_since = Some(cx.now);
            pulse.pinged_at = None;
        }
        if has_new_role {
            server.role_since = cx.now;
            server.role_gap = server.reported_at.map_or(report.unlinked_for(), |at| cx.now - at);
        }
        if has_restarted || earlier.upstream != report.upstream {
            server.astray_since = None;
        }
        server.has_followed = server.has_followed && !has_restarted || !report.is_primary;
        server.info = Some(info);
        let earlier_at = server.reported_at.replace(sent_at);

        let role = if report.is_primary { Kind::Primary } else { Kind::Replica };
        let event = if role == *kind { "+role-change" } else { "-role-change" };
        if let Some(upstream) = &report.upstream {
            cx.look_up(upstream);
        }
        self.note_history(cx, index, &earlier, earlier_at);
        if has_restarted {
            self.tell(cx, Level::Notice, "+reboot", index);
        }
        if has_new_role {
            let more = format!(" new reported role is {}", role.word());
            self.tell_more(cx, Level::Verbose, event, index, &more);
        }
    }

    /// Sends what is due of INFO, PING and the hello.
    pub(super) fn probe(&mut self, cx: &mut Shared, index: usize) {
        let info_period = self.info_period(cx, index);
        let member = &mut self.members[index];
        let Some(local_ip) = member.commands.open.as_ref().map(|open| open.local_ip) else {
            return;
        };
        // While a reply is outstanding, another request would only queue behind it.
        let wants_info = member.kind != Kind::Peer
            && !member.commands.awaits(Expected::Info)
            && cx.is_due(&mut member.server.asked_at, info_period);
        let wants_ping = !member.commands.awaits(Expected::Pong)
            && cx.is_due(&mut member.pulse.pinged_at, cx.periods.ping.min(self.options.down_after));
        let wants_hello =
            cx.disk.has_epochs() && cx.is_due(&mut member.greeted_at, cx.periods.publish);
        if wants_ping {
            let since = *member.pulse.silent_since.get_or_insert(cx.now);
            cx.wake_by(since + self.options.down_after / 2);
            cx.wake_by(since + self.options.down_after);
            self.send(cx, index, words(["PING"]), Expected::Pong);
        }
        if wants_info {
            self.send(cx, index, words(["INFO"]), Expected::Info);
        }
        if wants_hello {
            let hello = self.hello(cx, local_ip).to_string();
            self.send(cx, index, words(["PUBLISH", CHANNEL, &hello]), Expected::Nothing);
        }
    }

    fn info_period(&self, cx: &Shared, index: usize) -> Millis {
        let member = &self.members[index];
        let is_amiss = match member.kind {
            // A replica that connects at about the same time as this sentinel is soon found.
            Kind::Primary => self.count(Kind::Replica) == 0,
            _ => {
                self.members[PRIMARY].is_down()
                    || self.failover.is_some()
                    || !member.server.report.is_linked
            }
        };
        let usual = if is_amiss { ALERT_INFO } else { Millis::MAX };
        let is_urgent = self.is_waiting_for(index) || self.holds_up_restart_verdict(index);
        cx.periods.info.min(if is_urgent { EAGER_INFO } else { usual })
    }

    /// Decides whether a member is subjectively down.
    pub(super) fn judge(&mut self, cx: &mut Shared, index: usize) {
        let is_behind = index == PRIMARY && self.is_primary_behind(cx);
        let (Member { pulse, server, .. }, options) = (&mut self.members[index], &self.options);
        let mut has_lasted =
            |since: Option<Millis>, time| since.is_some_and(|since| cx.has_come(since + time));
        let is_down = has_lasted(pulse.silent_since, options.down_after)
            || is_behind
            || options.reboot_down_after > 0
                && has_lasted(pulse.loading_since, options.reboot_down_after)
            || index == PRIMARY
                && !server.report.is_primary
                && cx.has_come(server.role_since + options.down_after + 2 * cx.periods.info);
        if is_down != pulse.down_since.is_some() {
            pulse.down_since = is_down.then_some(cx.now);
            server.astray_since = None;
            self.tell(cx, Level::Warning, if is_down { "+sdown" } else { "-sdown" }, index);
        }
    }
}
