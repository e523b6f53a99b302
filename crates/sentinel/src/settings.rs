//! The settings of the sentinel, those of each group, and the periods of the protocol.

use std::collections::BTreeMap;

use crate::address::valid_host;
use crate::io::{Host, Millis, Words, natural, parsed};

const MAX_VALUE_BYTES: usize = 4096;
const MAX_RENAMED_COMMANDS: usize = 64;
/// Some 35 years. Longer ones mean the same, and sums of them could overflow.
const LONGEST_DURATION: Millis = 1 << 40;

pub(crate) enum Fault {
    /// No such setting, or not with this number of values.
    Unknown,
    Invalid,
    NotExecutable(&'static str),
}

fn duration(word: &[u8], least: u64) -> Result<Millis, Fault> {
    natural(word).filter(|&it| it >= least).map(|it| it.min(LONGEST_DURATION)).ok_or(Fault::Invalid)
}

fn count(word: &[u8]) -> Result<usize, Fault> {
    parsed::<u32>(word).filter(|&it| it > 0).map(|it| it as usize).ok_or(Fault::Invalid)
}

fn text(word: &[u8]) -> Result<Vec<u8>, Fault> {
    if word.len() <= MAX_VALUE_BYTES { Ok(word.to_vec()) } else { Err(Fault::Invalid) }
}

fn flag(word: &[u8]) -> Result<bool, Fault> {
    match &word.to_ascii_lowercase()[..] {
        b"yes" => Ok(true),
        b"no" => Ok(false),
        _ => Err(Fault::Invalid),
    }
}

#[derive(Clone, Default)]
pub(crate) struct Settings {
    pub resolve_hostnames: bool,
    pub announce_hostnames: bool,
    pub announce_ip: String,
    pub announce_port: u16,
    /// For logging in to other sentinels.
    pub user: Vec<u8>,
    pub password: Vec<u8>,
    pub allows_new_scripts: bool,
}

impl Settings {
    pub fn set(&mut self, name: &str, value: &[u8]) -> Result<(), Fault> {
        match name {
            "resolve-hostnames" => self.resolve_hostnames = flag(value)?,
            "announce-hostnames" => self.announce_hostnames = flag(value)?,
            "announce-ip" if value.is_empty() => self.announce_ip.clear(),
            "announce-ip" => self.announce_ip = valid_host(value).ok_or(Fault::Invalid)?,
            "announce-port" => self.announce_port = parsed(value).ok_or(Fault::Invalid)?,
            "sentinel-user" => self.user = text(value)?,
            "sentinel-pass" => self.password = text(value)?,
            "deny-scripts-reconfig" => self.allows_new_scripts = !flag(value)?,
            _ => return Err(Fault::Unknown),
        }
        Ok(())
    }

    pub fn values(&self) -> Vec<(&'static str, Vec<u8>)> {
        let flag = |is_set| Vec::from(if is_set { "yes" } else { "no" });
        vec![
            ("resolve-hostnames", flag(self.resolve_hostnames)),
            ("announce-hostnames", flag(self.announce_hostnames)),
            ("announce-ip", self.announce_ip.clone().into()),
            ("announce-port", self.announce_port.to_string().into()),
            ("sentinel-user", self.user.clone()),
            ("sentinel-pass", self.password.clone()),
            ("deny-scripts-reconfig", flag(!self.allows_new_scripts)),
        ]
    }
}

/// Those of one primary and its replicas. An empty text is one that is not set.
#[derive(Clone)]
pub(crate) struct Options {
    pub quorum: usize,
    pub down_after: Millis,
    pub failover_timeout: Millis,
    pub parallel_syncs: usize,
    /// How long a restarted primary may be loading, or 0 for any time.
    pub reboot_down_after: Millis,
    pub notification_script: Vec<u8>,
    pub reconfig_script: Vec<u8>,
    pub user: Vec<u8>,
    pub password: Vec<u8>,
    /// By the usual name, in upper case.
    renamed: BTreeMap<Vec<u8>, Vec<u8>>,
}

impl Options {
    pub fn new(quorum: usize, periods: &Periods) -> Self {
        Self {
            quorum,
            down_after: periods.default_down_after,
            failover_timeout: periods.default_failover_timeout,
            parallel_syncs: 1,
            reboot_down_after: 0,
            notification_script: Vec::new(),
            reconfig_script: Vec::new(),
            user: Vec::new(),
            password: Vec::new(),
            renamed: BTreeMap::new(),
        }
    }

    pub fn set(&mut self, name: &str, values: &[&[u8]], host: &dyn Host) -> Result<(), Fault> {
        let script = |path: &[u8], title| match path.is_empty() || host.is_executable(path) {
            true => text(path),
            false => Err(Fault::NotExecutable(title)),
        };
        match (name, values) {
            ("quorum", [value]) => self.quorum = count(value)?,
            ("down-after-milliseconds", [value]) => self.down_after = duration(value, 1)?,
            ("failover-timeout", [value]) => self.failover_timeout = duration(value, 1)?,
            ("parallel-syncs", [value]) => self.parallel_syncs = count(value)?,
            // The second name is Valkey's.
            ("master-reboot-down-after-period" | "primary-reboot-down-after-period", [value]) => {
                self.reboot_down_after = duration(value, 0)?;
            }
            ("notification-script", [path]) => {
                self.notification_script = script(path, "Notification")?;
            }
            ("client-reconfig-script", [path]) => {
                self.reconfig_script = script(path, "Client reconfiguration")?;
            }
            ("auth-user", [value]) => self.user = text(value)?,
            ("auth-pass", [value]) => self.password = text(value)?,
            ("rename-command", [usual, new]) => self.rename(text(usual)?, text(new)?)?,
            _ => return Err(Fault::Unknown),
        }
        Ok(())
    }

    fn rename(&mut self, mut usual: Vec<u8>, new: Vec<u8>) -> Result<(), Fault> {
        usual.make_ascii_uppercase();
        self.renamed.remove(&usual);
        if usual.is_empty() || new.is_empty() || self.renamed.len() == MAX_RENAMED_COMMANDS {
            return Err(Fault::Invalid);
        }
        if !usual.eq_ignore_ascii_case(&new) {
            self.renamed.insert(usual, new);
        }
        Ok(())
    }

    /// The command as the group's servers know it.
    pub fn respelt(&self, mut words: Words) -> Words {
        if let Some(new) = self.renamed.get(&words[0]) {
            words[0].clone_from(new);
        }
        words
    }

    /// All but the quorum, which a file has in the `monitor` line.
    pub fn values(&self) -> Vec<(&'static str, Words)> {
        let number = |number: u64| vec![number.to_string().into_bytes()];
        let mut values = vec![
            ("down-after-milliseconds", number(self.down_after)),
            ("failover-timeout", number(self.failover_timeout)),
            ("parallel-syncs", number(self.parallel_syncs as u64)),
            ("master-reboot-down-after-period", number(self.reboot_down_after)),
            ("notification-script", vec![self.notification_script.clone()]),
            ("client-reconfig-script", vec![self.reconfig_script.clone()]),
            ("auth-user", vec![self.user.clone()]),
            ("auth-pass", vec![self.password.clone()]),
        ];
        let renamed = self.renamed.iter();
        values.extend(renamed.map(|(old, new)| ("rename-command", vec![old.clone(), new.clone()])));
        values
    }
}

macro_rules! periods {
    ($($field:ident $name:literal = $default:literal,)*) => {
        /// The times that SENTINEL DEBUG shows and changes.
        #[derive(Clone)]
        pub(crate) struct Periods {
            $(pub $field: Millis,)*
        }

        impl Default for Periods {
            fn default() -> Self {
                Self { $($field: $default,)* }
            }
        }

        impl Periods {
            pub fn set(&mut self, name: &str, value: &[u8]) -> Result<(), Fault> {
                match name {
                    $($name => self.$field = duration(value, 1)?,)*
                    _ => return Err(Fault::Unknown),
                }
                Ok(())
            }

            pub fn values(&self) -> Vec<(&'static str, Millis)> {
                vec![$(($name, self.$field),)*]
            }
        }
    };
}

periods! {
    info "info-period" = 10_000,
    ping "ping-period" = 1000,
    ask "ask-period" = 1000,
    publish "publish-period" = 2000,
    default_down_after "default-down-after" = 30_000,
    default_failover_timeout "default-failover-timeout" = 180_000,
    tilt_trigger "tilt-trigger" = 2000,
    tilt "tilt-period" = 30_000,
    repoint_timeout "slave-reconf-timeout" = 10_000,
    least_link_age "min-link-reconnect-period" = 15_000,
    election_timeout "election-timeout" = 10_000,
    script_runtime "script-max-runtime" = 60_000,
    script_retry "script-retry-delay" = 30_000,
}
