//! The format of the journal's file.
//!
//! The first line names the version. Each other line has three parts, with spaces between them:
//! the CRC-32 of the rest in hexadecimal; how many bytes before this line had not been synced when
//! it was written; and a record in JSON. The first record is the whole state, and the others are
//! changes to it.
//!
//! Version 1 lacks the second part. A node writes its journal anew when it starts, in version 2.

use crc::{CRC_32_ISCSI, Crc};

use super::stored::{Record, Stored};

const HEADER: &[u8] = b"russet-raft 2\n";
const HEADER_1: &[u8] = b"russet-raft 1\n";
const CRC: Crc<u32> = Crc::<u32>::new(&CRC_32_ISCSI);

#[derive(Debug, thiserror::Error)]
pub enum Damage {
    #[error("it is not a journal of Russet's, or is from a later version")]
    Header,
    #[error("line {0} does not match its checksum")]
    Checksum(usize),
    #[error("line {0} cannot be read: {1}")]
    Record(usize, serde_json::Error),
    #[error("it does not start with a node's state")]
    Empty,
}

impl Stored {
    pub(crate) fn encode(&self) -> Vec<u8> {
        [HEADER, &Record::Whole(Box::new(self.clone())).encode(0)].concat()
    }

    /// Leaves out the end of a journal from where a power cut has torn it.
    pub(crate) fn decode(bytes: &[u8]) -> Result<Self, Damage> {
        let body = [HEADER, HEADER_1].iter().find_map(|header| bytes.strip_prefix(*header));
        let lines = Line::split(body.ok_or(Damage::Header)?);
        let mut stored: Option<Self> = None;
        for (at, line) in lines.iter().enumerate() {
            let number = at + 2;
            let Some((_, json)) = line.parts() else {
                if stored.is_some() && line.is_torn(&lines[at + 1..]) {
                    break;
                }
                return Err(Damage::Checksum(number));
            };
            let record = serde_json::from_slice(json);
            match (record.map_err(|error| Damage::Record(number, error))?, &mut stored) {
                (record, Some(stored)) => stored.apply(record),
                (Record::Whole(whole), None) => stored = Some(*whole),
                (_, None) => break,
            }
        }
        stored.ok_or(Damage::Empty)
    }
}

/// A line of a journal, and where it starts after the header.
struct Line<'a> {
    start: usize,
    bytes: &'a [u8],
}

impl<'a> Line<'a> {
    /// A hole reads as zero bytes, which no record has. A line ends with one too, so that the
    /// record right after it is found.
    fn split(body: &'a [u8]) -> Vec<Self> {
        let ends_line = |&last: &u8, &next: &u8| last == b'\n' || last == 0 && next != 0;
        let (mut lines, mut start) = (Vec::new(), 0);
        for bytes in body.chunk_by(|last, next| !ends_line(last, next)) {
            lines.push(Self { start, bytes });
            start += bytes.len();
        }
        lines
    }

    /// Its count of unsynced bytes, which version 1 lacks, and its JSON, if it is intact.
    fn parts(&self) -> Option<(Option<usize>, &'a [u8])> {
        let (sum, rest) = self.bytes.strip_suffix(b"\n")?.split_at_checked(9)?;
        if sum != checksum(rest).as_bytes() {
            return None;
        }
        let digits = rest.iter().take_while(|byte| byte.is_ascii_digit()).count();
        let (count, json) = rest.split_at(digits);
        Some((str::from_utf8(count).ok()?.parse().ok(), json))
    }

    /// Whether this broken line is what a power cut leaves: cut short or with a hole, and with no
    /// later line to show that it had been synced.
    fn is_torn(&self, later: &[Self]) -> bool {
        let mut has_passed_sync = false;
        for line in later {
            let Some((unsynced, json)) = line.parts() else { continue };
            let was_synced = match unsynced {
                Some(unsynced) => line.start.saturating_sub(unsynced) > self.start,
                None => has_passed_sync,
            };
            if was_synced {
                return false;
            }
            // Version 1 synced after every record but these two.
            has_passed_sync = !json.starts_with(b"{\"Commit\"") && !json.starts_with(b"{\"Purge\"");
        }
        !self.bytes.ends_with(b"\n")
    }
}

impl Record {
    pub(crate) fn encode(&self, unsynced_bytes: usize) -> Vec<u8> {
        let mut rest = format!("{unsynced_bytes} ").into_bytes();
        serde_json::to_writer(&mut rest, self).expect("its maps' keys are numbers and ids");
        [checksum(&rest).as_bytes(), &rest, b"\n"].concat()
    }
}

pub(crate) fn checksum(text: &[u8]) -> String {
    format!("{:08x} ", CRC.checksum(text))
}
