//! The subcommands that change settings. Each changes all that it is given, or nothing.

use resp::Reply;

use super::{Outcome, Release, lower, quoted};
use crate::address::{Address, Lookup};
use crate::group::PRIMARY;
use crate::io::{Action, Host, Level, parsed};
use crate::machine::Sentinel;
use crate::member::Kind;
use crate::settings::{Fault, Options};
use crate::stored::{MAX_GROUPS, StoredGroup, valid_name};

const LOG_LEVELS: [&str; 5] = ["debug", "verbose", "notice", "warning", "nothing"];
/// Whoever could change this one could run any program.
const FILE_ONLY: &str = "deny-scripts-reconfig";

fn explain(fault: Fault, subcommand: &str, name: &[u8], value: &[u8]) -> String {
    let (name, value) = (quoted(name), quoted(value));
    match fault {
        Fault::Unknown => {
            format!("ERR Unknown option or number of arguments for SENTINEL {subcommand} '{name}'")
        }
        Fault::Invalid => {
            format!("ERR Invalid argument '{value}' for SENTINEL {subcommand} '{name}'")
        }
        Fault::NotExecutable(title) => {
            format!("ERR {title} script seems non existing or non executable")
        }
    }
}

impl Sentinel {
    pub(super) fn start_monitoring(
        &mut self,
        name: &[u8],
        host: &[u8],
        port: &[u8],
        quorum: &[u8],
        reply: &mut Reply,
    ) -> Outcome {
        let quorum = parsed::<i32>(quorum).ok_or("ERR Invalid quorum")?;
        let port = parsed::<i64>(port).ok_or("ERR Invalid port")?;
        if quorum < 1 {
            return Err("ERR Quorum must be 1 or greater.".into());
        }
        let port =
            u16::try_from(port).ok().filter(|&it| it > 0).ok_or("ERR Invalid port number.")?;
        let bad_host = "ERR Invalid IP address or hostname specified";
        let address = Address::new(host, port).ok_or(bad_host)?;
        match self.cx.look_up(&address) {
            Lookup::Found => {}
            Lookup::Pending => return Ok(Release::OnceResolved),
            Lookup::Missing => return Err(bad_host.into()),
        }
        if self.group(name).is_ok() {
            return Err("ERR Duplicate master name.".into());
        }
        if self.groups.len() == MAX_GROUPS {
            return Err(format!("ERR At most {MAX_GROUPS} masters can be monitored"));
        }
        let name = valid_name(name).map_err(|reason| format!("ERR {reason}"))?;
        let options = Options::new(quorum as usize, &self.cx.periods);
        // It may have voted for this primary in any epoch so far, before a SENTINEL REMOVE.
        let vote_epoch = self.cx.epoch;
        self.cx.disk.note_epoch_change();
        self.monitor(StoredGroup { vote_epoch, ..StoredGroup::new(name, address, options) });
        self.confirm_change(reply)
    }

    pub(super) fn set(
        &mut self,
        name: &[u8],
        mut args: &[&[u8]],
        reply: &mut Reply,
        host: &dyn Host,
    ) -> Outcome {
        let (group, cx) = self.group(name)?;
        let (mut options, mut changes) = (group.options.clone(), Vec::new());
        while let Some(&written) = args.split_off_first() {
            let name = lower(written);
            let values = args.split_off(..1 + usize::from(name == "rename-command"));
            let values = values.ok_or_else(|| explain(Fault::Unknown, "SET", written, b""))?;
            if matches!(&*name, "notification-script" | "client-reconfig-script")
                && !cx.settings.allows_new_scripts
            {
                return Err(format!(
                    "ERR Reconfiguration of scripts path is denied for security reasons. Check \
                     the {FILE_ONLY} configuration directive in your Sentinel configuration"
                ));
            }
            let blamed = values.iter().find(|value| value.is_empty()).unwrap_or(&values[0]);
            options.set(&name, values, host).map_err(|it| explain(it, "SET", written, blamed))?;
            let shown = if name == "auth-pass" { b"******".to_vec() } else { values.join(&b' ') };
            changes.push(format!(" {name} {}", String::from_utf8_lossy(&shown)));
        }
        if (&options.user, &options.password) != (&group.options.user, &group.options.password) {
            let servers = group.members.iter_mut().filter(|member| member.kind != Kind::Peer);
            servers.for_each(|server| server.disconnect(cx));
        }
        group.options = options;
        changes.iter().for_each(|it| group.tell_more(cx, Level::Warning, "+set", PRIMARY, it));
        self.confirm_change(reply)
    }

    pub(super) fn config(
        &mut self,
        verb: &[u8],
        args: &[&[u8]],
        reply: &mut Reply,
        host: &dyn Host,
    ) -> Outcome {
        match (lower(verb).as_str(), args) {
            ("set", [_, _, ..]) => self.config_set(args, reply),
            ("get", [_, ..]) => {
                let mut values = self.cx.settings.values();
                values.push(("loglevel", self.cx.identity.log_level.into()));
                values.retain(|(name, _)| {
                    let fits = |it: &&[u8]| host.matches(&it.to_ascii_lowercase(), name.as_bytes());
                    *name != FILE_ONLY && args.iter().any(fits)
                });
                reply.map(values.len());
                for (name, value) in values {
                    reply.bulk(name);
                    reply.bulk(value);
                }
                Ok(Release::Now)
            }
            _ => Err("ERR Only SENTINEL CONFIG GET <param> [<param> <param> ...] / SET <param> \
                      <value> [<param> <value> ...] are supported."
                .into()),
        }
    }

    fn config_set(&mut self, args: &[&[u8]], reply: &mut Reply) -> Outcome {
        let (mut settings, mut log_level) = (self.cx.settings.clone(), self.cx.identity.log_level);
        let mut seen = Vec::new();
        for pair in args.chunks(2) {
            let (name, written) = (lower(pair[0]), quoted(pair[0]));
            let value =
                pair.get(1).ok_or_else(|| format!("ERR Missing argument '{written}' value"))?;
            let outcome = match name.as_str() {
                FILE_ONLY => Err(Fault::Unknown),
                "loglevel" => {
                    let known = LOG_LEVELS.into_iter().find(|level| *level == lower(value));
                    known.map(|level| log_level = level).ok_or(Fault::Invalid)
                }
                _ => settings.set(&name, value),
            };
            outcome.map_err(|fault| match fault {
                Fault::Unknown => {
                    format!("ERR Invalid argument '{written}' to SENTINEL CONFIG SET")
                }
                _ => format!(
                    "ERR Invalid value '{}' to SENTINEL CONFIG SET '{written}'",
                    quoted(value)
                ),
            })?;
            if seen.contains(&name) {
                return Err(format!("ERR Duplicate argument '{written}' to SENTINEL CONFIG SET"));
            }
            seen.push(name);
        }
        if !settings.resolve_hostnames {
            self.replace_host_names()?;
        }
        let cx = &mut self.cx;
        let is_new_login =
            (&settings.user, &settings.password) != (&cx.settings.user, &cx.settings.password);
        for member in self.groups.values_mut().flat_map(|group| &mut group.members) {
            member.greeted_at = None;
            if is_new_login && member.kind == Kind::Peer {
                member.disconnect(cx);
            }
        }
        cx.settings = settings;
        cx.identity.log_level = log_level;
        cx.actions.push_back(Action::SetLogLevel(log_level));
        self.confirm_change(reply)
    }

    /// Without `resolve-hostnames`, a file with names in it would not load.
    fn replace_host_names(&mut self) -> Result<(), String> {
        let mut addresses: Vec<_> =
            self.groups.values_mut().flat_map(|it| &mut it.members).collect();
        let numeric = addresses.iter().map(|member| {
            let unknown = || format!("ERR Host name '{}' is not resolved yet", member.address.host);
            self.cx.numeric(&member.address).ok_or_else(unknown)
        });
        let numeric = numeric.collect::<Result<Vec<_>, _>>()?;
        addresses.iter_mut().zip(numeric).for_each(|(member, address)| member.address = address);
        Ok(())
    }

    pub(super) fn debug(&mut self, pairs: &[&[u8]], reply: &mut Reply) -> Result<(), String> {
        let mut periods = self.cx.periods.clone();
        if pairs.is_empty() {
            reply.map(periods.values().len());
            for (name, value) in periods.values() {
                reply.bulk(name.to_uppercase());
                reply.bulk_integer(value);
            }
            return Ok(());
        }
        for pair in pairs.chunks(2) {
            let [name, value] = pair else {
                return Err(explain(Fault::Unknown, "DEBUG", pair[0], b""));
            };
            periods.set(&lower(name), value).map_err(|it| explain(it, "DEBUG", name, value))?;
        }
        self.cx.periods = periods;
        self.stir();
        reply.ok();
        Ok(())
    }
}
