//! Reads the command line and configuration files as redis-server does.

pub mod acl_file;
mod arguments;
mod include;
mod loader;
#[cfg(test)]
mod manual;
pub mod rewrite;
#[cfg(test)]
mod rewrite_tests;
mod sentinel;
#[cfg(test)]
mod tests;
mod unknown;

use std::ffi::OsString;
use std::io::{self, Read};
use std::path::{self, PathBuf};

use arguments::Arguments;
pub use arguments::without_secrets;
use config::directive::{Place, Source, SyntaxError, SyntaxFault};
use config::{Config, InvalidValue, text};
use loader::Loader;

pub use self::sentinel::Surroundings;

const USAGE: &str = "\
Usage: russet [FILE] [--directive value ...] [-]
       russet FILE --sentinel [--directive value ...]
       russet check [--fix] FILE [CONFIG] [--directive value ...]
       russet analyze [--help] [--format table|json|csv|html] FILE|URL
       russet migrate [--help] [--check] [--cut-over] SOURCE TARGET
       russet -h | --help
       russet -v | --version

FILE is a redis.conf. Any of its directives may be given as an option, which overrides the file.
With --sentinel it is a sentinel.conf, and is rewritten as the state changes.
A `-` as the first or last argument reads more directives from standard input.

Examples:
  russet
  russet /etc/redis/redis.conf --loglevel verbose
  russet --port 7000 --bind 127.0.0.1 ::1
  echo 'io-threads 4' | russet -";

/// What the command line asks for.
#[derive(Debug)]
pub enum Invocation {
    /// Print this text, which has no final newline, and exit.
    Print(String),
    Serve(Box<Loaded>),
}

#[derive(Debug)]
pub struct Loaded {
    /// Its `dir` is absolute and exists. Other relative paths are relative to `dir`.
    pub config: Config,
    /// The absolute path of the configuration file.
    pub file: Option<PathBuf>,
    pub notices: Vec<String>,
    pub warnings: Vec<String>,
}

/// Why the server cannot start: one line, which never holds a password.
#[derive(Debug, thiserror::Error)]
#[error("{place}: {problem}")]
pub struct LoadError {
    place: Place,
    problem: Problem,
}

impl From<SyntaxError> for LoadError {
    fn from(SyntaxError { place, fault }: SyntaxError) -> Self {
        Self { place, problem: Problem::Syntax(fault) }
    }
}

/// Lets a place in the settings make the error about it.
trait Blame {
    fn error(&self, problem: impl Into<Problem>) -> LoadError;
}

impl Blame for Place {
    fn error(&self, problem: impl Into<Problem>) -> LoadError {
        LoadError { place: self.clone(), problem: problem.into() }
    }
}

#[derive(Debug, thiserror::Error)]
enum Problem {
    #[error("{0}")]
    Io(#[from] io::Error),
    #[error("{0}")]
    Syntax(SyntaxFault),
    #[error("unknown directive '{written}'; did you mean '{nearest}'?")]
    Misspelt { written: String, nearest: &'static str },
    #[error("unknown directive '{0}'")]
    Unknown(String),
    #[error(
        "unknown directive, not quoted in case it is a password; the nearest name is '{nearest}'"
    )]
    MaybePassword { nearest: &'static str },
    #[error("{name}: {reason}")]
    Invalid { name: &'static str, reason: InvalidValue },
    #[error("replicaof is not allowed in cluster mode; use CLUSTER REPLICATE")]
    ReplicaInCluster,
    #[error("Russet does not support loading modules, and {} is not one that is built in", .0.display())]
    Module(PathBuf),
    #[error("dir: {}: {error}", path.display())]
    Dir { path: PathBuf, error: io::Error },
    #[error("include: wrong number of arguments")]
    IncludeArity,
    #[error("include: {}: {error}", path.display())]
    Include { path: PathBuf, error: io::Error },
    #[error("include: files are nested too deeply; does one include itself?")]
    IncludeDepth,
    #[error("'sentinel' lines need the option --sentinel")]
    NotSentinel,
    #[error("a sentinel needs a configuration file, to keep its state in")]
    NoSentinelFile,
    #[error("{0}")]
    Sentinel(#[from] ::sentinel::StoredError),
}

/// Interprets the arguments that follow the program's name.
pub fn load(args: impl IntoIterator<Item = OsString>) -> Result<Invocation, LoadError> {
    load_with_input(args.into_iter().collect(), io::stdin())
}

fn load_with_input(args: Vec<OsString>, input: impl Read) -> Result<Invocation, LoadError> {
    match args.first().and_then(|first| first.to_str()) {
        Some("-h" | "--help") => return Ok(Invocation::Print(USAGE.into())),
        Some("-v" | "--version") => {
            return Ok(Invocation::Print(format!("Russet {}", env!("CARGO_PKG_VERSION"))));
        }
        _ => {}
    }
    let arguments = Arguments::parse(args)?;
    let mut loader = Loader::default();

    let mut file = None;
    if let Some(path) = &arguments.file {
        let source = Source::File(path.clone());
        let unreadable = |error| source.whole().error(error);
        loader.read(&text::read_file(path).map_err(unreadable)?, &source)?;
        file = Some(path::absolute(path).map_err(unreadable)?);
    }
    if arguments.reads_input {
        let text = text::read(input).map_err(|error| Source::Input.whole().error(error))?;
        loader.read(&text, &Source::Input)?;
    }
    for directive in arguments.directives {
        loader.apply(directive)?;
    }
    loader.settle_mode(arguments.file.as_deref())?;

    Ok(Invocation::Serve(Box::new(loader.finish(file)?)))
}
