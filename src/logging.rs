//! The log, in Redis's line format: `pid:role date time mark message`.

use std::fs::{File, OpenOptions};
use std::io::{self, Write};
use std::path::Path;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;
use std::{fmt, process};

use engine::config::{Config, LogLevel};
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::filter::dynamic_filter_fn;
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::fmt::{FmtContext, FormatEvent, FormatFields};
use tracing_subscriber::prelude::*;
use tracing_subscriber::registry::LookupSpan;

static THRESHOLD: AtomicU8 = AtomicU8::new(LogLevel::Notice as u8);

pub fn set_level(level: LogLevel) {
    THRESHOLD.store(level as u8, Relaxed);
}

/// Sends the process's log to `logfile`, or to standard output.
pub fn start(config: &Config) -> io::Result<()> {
    set_level(config.loglevel);
    let path = config.logfile.as_ref().map(|path| config.dir.join(path));
    path.as_deref().map(open).transpose()?;
    // The file is opened for each line, so that it can be rotated without a signal.
    let writer = move || -> Box<dyn Write> {
        match path.as_deref().map(open) {
            Some(Ok(file)) => Box::new(file),
            _ => Box::new(io::stdout()),
        }
    };
    let wanted =
        dynamic_filter_fn(|event, _| rank(event.level()).0 as u8 >= THRESHOLD.load(Relaxed));
    let lines = tracing_subscriber::fmt::layer().event_format(RedisLine).with_writer(writer);
    tracing_subscriber::registry().with(lines.with_filter(wanted)).init();
    Ok(())
}

fn open(path: &Path) -> io::Result<File> {
    OpenOptions::new().create(true).append(true).open(path).map_err(|error| {
        io::Error::new(
            error.kind(),
            format!("cannot open the log file {}: {error}", path.display()),
        )
    })
}

fn rank(level: &Level) -> (LogLevel, char) {
    match *level {
        Level::TRACE => (LogLevel::Debug, '.'),
        Level::DEBUG => (LogLevel::Verbose, '-'),
        Level::INFO => (LogLevel::Notice, '*'),
        _ => (LogLevel::Warning, '#'),
    }
}

struct RedisLine;

impl<S, N> FormatEvent<S, N> for RedisLine
where
    S: Subscriber + for<'a> LookupSpan<'a>,
    N: for<'a> FormatFields<'a> + 'static,
{
    fn format_event(
        &self,
        ctx: &FmtContext<'_, S, N>,
        mut line: Writer<'_>,
        event: &Event<'_>,
    ) -> fmt::Result {
        let mut message = String::new();
        ctx.format_fields(Writer::new(&mut message), event)?;
        let time = chrono::Local::now().format("%d %b %Y %H:%M:%S%.3f");
        let (mark, message) =
            (rank(event.metadata().level()).1, message.replace(char::is_control, " "));
        writeln!(line, "{}:M {time} {mark} {message}", process::id())
    }
}
