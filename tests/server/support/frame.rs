//! A reply, and the short form in which transcripts write it.

use std::fmt;
use std::io::{self, BufRead};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Frame {
    /// A type byte and the rest of the line.
    Line(u8, String),
    Bulk(Vec<u8>),
    /// A type byte and the elements; a map's keys and values alternate.
    Many(u8, Vec<Frame>),
}

impl Frame {
    pub fn read(reader: &mut impl BufRead) -> io::Result<Self> {
        let mut line = String::new();
        reader.read_line(&mut line)?;
        let line = line.strip_suffix("\r\n").ok_or(io::ErrorKind::UnexpectedEof)?;
        let (kind, body) = (line.as_bytes()[0], &line[1..]);
        Ok(match (kind, body.parse::<usize>()) {
            (b'$' | b'=', Ok(len)) => {
                let mut bytes = vec![0; len + 2];
                reader.read_exact(&mut bytes)?;
                assert_eq!(bytes.split_off(len), b"\r\n");
                Self::Bulk(if kind == b'=' { bytes.split_off("txt:".len()) } else { bytes })
            }
            (b'*' | b'~' | b'>' | b'%', Ok(len)) => {
                let len = if kind == b'%' { len * 2 } else { len };
                Self::Many(kind, (0..len).map(|_| Self::read(reader)).collect::<io::Result<_>>()?)
            }
            _ => Self::Line(kind, body.to_owned()),
        })
    }

    pub fn is_error(&self) -> bool {
        matches!(self, Self::Line(b'-', _))
    }

    #[track_caller]
    pub fn text(&self) -> String {
        match self {
            Self::Line(_, text) => text.clone(),
            Self::Bulk(bytes) => String::from_utf8_lossy(bytes).into_owned(),
            Self::Many(..) => panic!("{self} is not text"),
        }
    }

    #[track_caller]
    pub fn integer(&self) -> i64 {
        self.text().parse().unwrap_or_else(|_| panic!("{self} is not an integer"))
    }

    #[track_caller]
    pub fn items(self) -> Vec<Self> {
        let Self::Many(_, items) = self else { panic!("{self} has no elements") };
        items
    }

    /// The elements as text, sorted.
    #[track_caller]
    pub fn sorted(self) -> Vec<String> {
        let mut texts: Vec<_> = self.items().iter().map(Self::text).collect();
        texts.sort();
        texts
    }
}

/// `OK`, `-ERR …`, `1`, `"bulk"`, `nil`, `nil[]`, `,1.5`, `#t`, `[a, b]`, `~[set]`, `>[push]`, `{k: v}`.
impl fmt::Display for Frame {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Line(b'+' | b':', text) => out.write_str(text),
            Self::Line(b'$' | b'_', _) => out.write_str("nil"),
            Self::Line(b'*', _) => out.write_str("nil[]"),
            Self::Line(kind, text) => write!(out, "{}{text}", char::from(*kind)),
            Self::Bulk(bytes) => write!(out, "\"{}\"", bytes.escape_ascii()),
            Self::Many(b'%', items) => {
                let pairs: Vec<_> =
                    items.chunks(2).map(|it| format!("{}: {}", it[0], it[1])).collect();
                write!(out, "{{{}}}", pairs.join(", "))
            }
            Self::Many(kind, items) => {
                let items: Vec<_> = items.iter().map(Self::to_string).collect();
                let mark = char::from(*kind).to_string();
                write!(out, "{}[{}]", mark.trim_matches('*'), items.join(", "))
            }
        }
    }
}
