//! The log, in Redis's line format: `pid:role date time mark message`.

use std::ffi::CString;
use std::fs::{File, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU8};
use std::{fmt, process};

use chrono::{DateTime, FixedOffset, Offset, Utc};
use config::{Config, LogLevel};
use nix::syslog::{Facility, LogFlags, Severity, openlog, syslog};
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::filter::{dynamic_filter_fn, filter_fn};
use tracing_subscriber::fmt::FormatFields;
use tracing_subscriber::fmt::format::{DefaultFields, Writer};
use tracing_subscriber::layer::{Context, Layer};
use tracing_subscriber::prelude::*;

static THRESHOLD: AtomicU8 = AtomicU8::new(LogLevel::Notice as u8);
static HIDES_USER_DATA: AtomicBool = AtomicBool::new(false);
static ROLE: AtomicU8 = AtomicU8::new(b'M');
static LOG: OnceLock<Log> = OnceLock::new();
/// As of the latest line. A crash report cannot look the time zone up.
static UTC_OFFSET_SECONDS: AtomicI32 = AtomicI32::new(0);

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
    local_time();
    let path = config.logfile.as_ref().map(|path| config.dir.join(path));
    path.as_deref().map(open).transpose()?;
    if config.syslog_enabled {
        let ident = Box::leak(CString::new(config.syslog_ident.clone())?.into_boxed_c_str());
        openlog(Some(ident), LogFlags::LOG_PID, facility(config.syslog_facility))?;
    }
    // openraft tells of every step, and of a dead peer many times a second. What no `loglevel` shows
    // is ruled out once for each place in its code, and then costs nothing.
    let is_own = |event: &tracing::Metadata| !event.target().starts_with("openraft");
    let possible = filter_fn(move |it| is_own(it) || it.is_event() && *it.level() <= Level::INFO);
    let wanted = dynamic_filter_fn(move |event, _| {
        let level = if is_own(event) { rank(event.level()).0 } else { LogLevel::Debug };
        level as u8 >= THRESHOLD.load(Relaxed)
    });
    LOG.get_or_init(|| Log {
        path,
        has_syslog: config.syslog_enabled,
        is_sentinel: config.is_sentinel(),
    });
    tracing_subscriber::registry().with(ToLog.with_filter(wanted)).with(possible).init();
    Ok(())
}

/// Logs a warning at any `loglevel`. Up to syslog it takes no lock and allocates nothing, since a
/// crash may have left either unusable.
pub fn write_in_crash(message: fmt::Arguments) {
    let Some(log) = LOG.get() else { return };
    let zone = FixedOffset::east_opt(UTC_OFFSET_SECONDS.load(Relaxed)).unwrap_or(Utc.fix());
    let mut buffer = [0; 1024];
    // A line that is too long is cut, and the last byte is kept for its end.
    let mut line = io::Cursor::new(&mut buffer[..1023]);
    _ = log.format(&mut line, Utc::now().with_timezone(&zone), '#', message);
    let length = line.position() as usize;
    buffer[length] = b'\n';
    match log.path.as_deref().map(open) {
        Some(Ok(mut file)) => _ = file.write_all(&buffer[..=length]),
        _ => _ = nix::unistd::write(io::stdout(), &buffer[..=length]),
    }
    if log.has_syslog {
        _ = syslog(Severity::LOG_CRIT, &message.to_string());
    }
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

impl Log {
    /// Writes a line without its end.
    fn format(
        &self,
        line: &mut impl Write,
        time: DateTime<FixedOffset>,
        mark: char,
        message: impl fmt::Display,
    ) -> io::Result<()> {
        let role = if self.is_sentinel { 'X' } else { ROLE.load(Relaxed).into() };
        let time = time.naive_local().format("%d %b %Y %H:%M:%S%.3f");
        // Its `Display` would allocate.
        let time = fmt::from_fn(|formatter| time.write_to(formatter));
        write!(line, "{}:{role} {time} {mark} {message}", process::id())
    }
}

struct ToLog;

impl<S: Subscriber> Layer<S> for ToLog {
    fn on_event(&self, event: &Event, _: Context<S>) {
        let Some(log) = LOG.get() else { return };
        let mut message = String::new();
        _ = DefaultFields::new().format_fields(Writer::new(&mut message), event);
        let message = screened(&message).replace(char::is_control, " ");
        let (_, mark, severity) = rank(event.metadata().level());
        let mut line = Vec::new();
        _ = log.format(&mut line, local_time(), mark, &message);
        line.push(b'\n');
        // The file is opened for each line, so that it can be rotated without a signal.
        keyspace::threads::step_aside(|| {
            _ = match log.path.as_deref().map(open) {
                Some(Ok(mut file)) => file.write_all(&line),
                _ => io::stdout().write_all(&line),
            };
            if log.has_syslog {
                _ = syslog(severity, &message);
            }
        });
    }
}

fn local_time() -> DateTime<FixedOffset> {
    let time = chrono::Local::now().fixed_offset();
    UTC_OFFSET_SECONDS.store(time.offset().local_minus_utc(), Relaxed);
    time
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
