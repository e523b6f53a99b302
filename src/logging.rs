//! The log, in Redis's line format: `pid:role date time mark message`.

use std::ffi::CString;
use std::fs::{File, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU8};

use engine::config::{Config, LogLevel};
use nix::syslog::{Facility, LogFlags, Severity, openlog, syslog};
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::filter::dynamic_filter_fn;
use tracing_subscriber::fmt::FormatFields;
use tracing_subscriber::fmt::format::{DefaultFields, Writer};
use tracing_subscriber::layer::{Context, Layer};
use tracing_subscriber::prelude::*;

static THRESHOLD: AtomicU8 = AtomicU8::new(LogLevel::Notice as u8);
static HIDES_USER_DATA: AtomicBool = AtomicBool::new(false);
static ROLE: AtomicU8 = AtomicU8::new(b'M');

/// Has lines marked as a replica's, or as a primary's.
pub fn set_replica(is_replica: bool) {
    ROLE.store(if is_replica { b'S' } else { b'M' }, Relaxed);
}

/// Takes up the settings that may change at run time.
pub fn configure(config: &Config) {
    THRESHOLD.store(config.loglevel as u8, Relaxed);
    HIDES_USER_DATA.store(config.hide_user_data_from_log, Relaxed);
}

/// Sends the process's log to `logfile` or standard output, and to syslog if that is enabled.
pub fn start(config: &Config) -> io::Result<()> {
    configure(config);
    let path = config.logfile.as_ref().map(|path| config.dir.join(path));
    path.as_deref().map(open).transpose()?;
    if config.syslog_enabled {
        let ident = Box::leak(CString::new(config.syslog_ident.clone())?.into_boxed_c_str());
        openlog(Some(ident), LogFlags::LOG_PID, facility(config.syslog_facility))?;
    }
    let wanted = dynamic_filter_fn(|event, _| {
        // openraft tells of every step, and of a dead peer many times a second.
        let is_own = !event.target().starts_with("openraft");
        let level = if is_own { rank(event.level()).0 } else { LogLevel::Debug };
        (is_own || *event.level() <= Level::INFO) && level as u8 >= THRESHOLD.load(Relaxed)
    });
    let log = Log { path, has_syslog: config.syslog_enabled, is_sentinel: config.is_sentinel() };
    tracing_subscriber::registry().with(log.with_filter(wanted)).init();
    // A daemon has no standard error.
    let print = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        tracing::error!("Russet {panic}");
        print(panic);
    }));
    Ok(())
}

/// The message as `hide-user-data-from-log` allows it. The one way in which messages quote users'
/// data is `key "..."`, escaped as by `escape_ascii`.
pub fn screened(message: &str) -> String {
    let (mut shown, mut rest) = (String::new(), message);
    while HIDES_USER_DATA.load(Relaxed)
        && let Some((before, key)) = rest.split_once("key \"")
    {
        shown += before;
        shown += "key *redacted*";
        let mut characters = key.chars();
        while let Some(character) = characters.next().filter(|&it| it != '"') {
            if character == '\\' {
                characters.next();
            }
        }
        rest = characters.as_str();
    }
    shown + rest
}

struct Log {
    path: Option<PathBuf>,
    has_syslog: bool,
    is_sentinel: bool,
}

impl<S: Subscriber> Layer<S> for Log {
    fn on_event(&self, event: &Event, _: Context<S>) {
        let mut message = String::new();
        _ = DefaultFields::new().format_fields(Writer::new(&mut message), event);
        let message = screened(&message).replace(char::is_control, " ");
        let (_, mark, severity) = rank(event.metadata().level());
        let time = chrono::Local::now().format("%d %b %Y %H:%M:%S%.3f");
        let role = if self.is_sentinel { 'X' } else { ROLE.load(Relaxed).into() };
        let line = format!("{}:{role} {time} {mark} {message}\n", process::id());
        // The file is opened for each line, so that it can be rotated without a signal.
        _ = match self.path.as_deref().map(open) {
            Some(Ok(mut file)) => file.write_all(line.as_bytes()),
            _ => io::stdout().write_all(line.as_bytes()),
        };
        if self.has_syslog {
            _ = syslog(severity, &message);
        }
    }
}

fn open(path: &Path) -> io::Result<File> {
    OpenOptions::new().create(true).append(true).open(path).map_err(|error| {
        io::Error::new(
            error.kind(),
            format!("cannot open the log file {}: {error}", path.display()),
        )
    })
}

fn rank(level: &Level) -> (LogLevel, char, Severity) {
    match *level {
        Level::TRACE => (LogLevel::Debug, '.', Severity::LOG_DEBUG),
        Level::DEBUG => (LogLevel::Verbose, '-', Severity::LOG_INFO),
        Level::INFO => (LogLevel::Notice, '*', Severity::LOG_NOTICE),
        _ => (LogLevel::Warning, '#', Severity::LOG_WARNING),
    }
}

fn facility(name: &str) -> Facility {
    match name {
        "local0" => Facility::LOG_LOCAL0,
        "local1" => Facility::LOG_LOCAL1,
        "local2" => Facility::LOG_LOCAL2,
        "local3" => Facility::LOG_LOCAL3,
        "local4" => Facility::LOG_LOCAL4,
        "local5" => Facility::LOG_LOCAL5,
        "local6" => Facility::LOG_LOCAL6,
        "local7" => Facility::LOG_LOCAL7,
        _ => Facility::LOG_USER,
    }
}
