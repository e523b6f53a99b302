//! Reads the commands of an append-only file, and tells a torn tail from damage.

use std::io::Read;

use rdb::{Fault, FileError};
use resp::{Limits, Parsed, Parser, Words};

const READ_SIZE: usize = 256 * 1024;
const LIMITS: Limits = Limits { max_bulk: i32::MAX as usize, authenticated: true };
/// How many places near the end of a file are tried as the start of a command.
const RESYNC_ATTEMPTS: usize = 8;

type SmallWords<'a> = smallvec::SmallVec<[&'a [u8]; 6]>;

/// A command, and where in the file it starts.
pub struct Logged<'a> {
    pub offset: u64,
    pub words: SmallWords<'a>,
}

impl Logged<'_> {
    pub fn fault(&self, fault: Fault) -> FileError {
        FileError { offset: self.offset, key: self.words.get(1).map(|key| key.to_vec()), fault }
    }
}

/// Why a file's commands end before the file does.
pub struct Break {
    /// The size of the part that holds only whole commands and transactions.
    pub sound: u64,
    /// The file ends in the middle of a write, and nothing can be lost by cutting it.
    pub is_torn: bool,
    pub error: FileError,
}

const STAMPED_LATER: &str = "what follows is stamped later";

impl Break {
    /// Whether nothing is wrong, and the reading has only come to the time that it was given.
    pub fn is_at_time(&self) -> bool {
        matches!(self.error.fault, Fault::Invalid(STAMPED_LATER))
    }
}

/// The Unix time in a `#TS:` line.
fn stamp_of(comment: &[u8]) -> Option<u64> {
    str::from_utf8(comment.strip_prefix(b"#TS:")?.trim_ascii()).ok()?.parse().ok()
}

enum Next<'a> {
    Command(usize, SmallWords<'a>),
    Comment(usize),
    Incomplete,
    Damaged(&'static str),
}

fn next(bytes: &[u8]) -> Next<'_> {
    let mut words = Words::new();
    let ends_its_line = |word: &&[u8]| {
        bytes[word.as_ptr_range().end.addr() - bytes.as_ptr().addr()..].starts_with(b"\r\n")
    };
    match bytes.first() {
        None => Next::Incomplete,
        Some(b'#') => bytes
            .iter()
            .position(|&byte| byte == b'\n')
            .map_or(Next::Incomplete, |end| Next::Comment(end + 1)),
        Some(b'*') => match Parser::default().parse(bytes, LIMITS, &mut words) {
            Ok(Parsed::Borrowed(size)) if !words.is_empty() && words.iter().all(ends_its_line) => {
                Next::Command(size, SmallWords::from_slice(&words))
            }
            Ok(Parsed::Incomplete) => Next::Incomplete,
            _ => Next::Damaged("a command is damaged"),
        },
        Some(_) => Next::Damaged("a command does not start with '*'"),
    }
}

/// Whether a whole command ends these bytes. Then they are not the start of one torn command,
/// but follow a length that damage has made too large.
fn ends_with_a_command(bytes: &[u8]) -> bool {
    let starts = memchr::memmem::rfind_iter(bytes, b"\r\n*").map(|at| &bytes[at + 2..]);
    starts
        .take(RESYNC_ATTEMPTS)
        .any(|rest| matches!(next(rest), Next::Command(size, _) if size == rest.len()))
}

/// The whole commands and transactions at the start of some bytes.
struct Steps<'a> {
    /// Without MULTI and EXEC.
    commands: Vec<Logged<'a>>,
    /// How many bytes they take.
    whole: usize,
    /// Where the parsing has stopped, which is past `whole` within a transaction.
    stopped: usize,
    damage: Option<&'static str>,
}

/// `bytes` are at `offset` in the file.
fn whole_steps(bytes: &[u8], offset: u64, until: u64) -> Steps<'_> {
    let mut commands = Vec::new();
    let mut at = 0;
    let mut in_transaction = false;
    let (mut whole_commands, mut whole) = (0, 0);
    let damage = loop {
        match next(&bytes[at..]) {
            Next::Command(size, words) => {
                match (
                    words[0].eq_ignore_ascii_case(b"multi"),
                    words[0].eq_ignore_ascii_case(b"exec"),
                ) {
                    (false, false) => commands.push(Logged { offset: offset + at as u64, words }),
                    (opens, _) if opens == in_transaction => {
                        break Some("MULTI and EXEC do not pair up");
                    }
                    (opens, _) => in_transaction = opens,
                }
                at += size;
            }
            Next::Comment(size) if stamp_of(&bytes[at..at + size]) > Some(until) => {
                break Some(STAMPED_LATER);
            }
            Next::Comment(size) => at += size,
            Next::Incomplete => break None,
            Next::Damaged(reason) => break Some(reason),
        }
        if !in_transaction {
            whole_commands = commands.len();
            whole = at;
        }
    };
    commands.truncate(whole_commands);
    Steps { commands, whole, stopped: at, damage }
}

/// Hands `apply` the commands of `source`, which stands at `offset`, some at a time with their
/// size in the file. A transaction comes whole or not at all. It stops at a stamp that is later than
/// `until`.
pub fn read(
    mut source: impl Read,
    mut offset: u64,
    until: u64,
    mut apply: impl FnMut(&[Logged], u64) -> Result<(), FileError>,
) -> Result<Option<Break>, FileError> {
    let mut buffer = Vec::new();
    loop {
        // Doubling keeps the passes over one large command linear in all.
        let wanted = READ_SIZE.max(buffer.len()) as u64;
        let read = source.by_ref().take(wanted).read_to_end(&mut buffer);
        let read = read.map_err(|error| FileError { offset, key: None, fault: error.into() })?;
        let Steps { commands, whole, stopped, damage } = whole_steps(&buffer, offset, until);
        apply(&commands, whole as u64)?;
        drop(commands);
        // A crash of the machine can leave zeros where the last write should be.
        let zeros = buffer[whole..].iter().rev().take_while(|&&byte| byte == 0).count();
        let written = &buffer[whole..buffer.len() - zeros];
        let only_zeros_are_wrong =
            zeros > 0 && damage.is_some() && whole_steps(written, 0, until).damage.is_none();
        if read == 0 && buffer.is_empty() {
            return Ok(None);
        }
        if read == 0 || damage.is_some() && !only_zeros_are_wrong {
            let rest = &buffer[stopped..];
            let damage = damage.filter(|_| !only_zeros_are_wrong);
            let damage = damage
                .or(ends_with_a_command(rest)
                    .then_some("a length reaches past the end of the file"));
            let error = FileError {
                offset: offset + stopped as u64,
                key: rest
                    .split(|&byte| byte == b'\n')
                    .nth(4)
                    .and_then(|line| line.strip_suffix(b"\r"))
                    .map(<[u8]>::to_vec),
                fault: Fault::Invalid(
                    damage.unwrap_or("it ends in the middle of a command or transaction"),
                ),
            };
            return Ok(Some(Break {
                sound: offset + whole as u64,
                is_torn: damage.is_none(),
                error,
            }));
        }
        buffer.drain(..whole);
        offset += whole as u64;
    }
}
