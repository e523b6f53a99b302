//! Reads the text files that people edit: settings, users, manifests and certificates.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;

/// The longest text that is read.
pub const MAX_BYTES: usize = 256 << 20;

/// The text without its byte-order mark. UTF-16 with a mark comes as UTF-8, and all other bytes
/// come as they are, since a password or a path need not be UTF-8.
pub fn read(source: impl Read) -> io::Result<Vec<u8>> {
    let decoded = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(source);
    let mut text = Vec::new();
    decoded.take(MAX_BYTES as u64 + 1).read_to_end(&mut text)?;
    check_size(&text)?;
    Ok(text)
}

pub fn read_file(path: &Path) -> io::Result<Vec<u8>> {
    read(File::open(path)?)
}

/// Fails for a text that could not be read back.
pub fn check_size(text: &[u8]) -> io::Result<()> {
    if text.len() > MAX_BYTES {
        return Err(io::Error::other(format!("it is over {} MB", MAX_BYTES >> 20)));
    }
    Ok(())
}

#[test]
fn a_mark_is_dropped_and_other_bytes_are_kept() {
    for encode in [u16::to_le_bytes, u16::to_be_bytes] {
        let saved: Vec<u8> = "\u{FEFF}dir é\r\n".encode_utf16().flat_map(encode).collect();
        assert_eq!(read(&saved[..]).unwrap(), "dir é\r\n".as_bytes());
    }
    for text in [&b""[..], b"a", b"ab", b"dir \xE9\xFF\n"] {
        assert_eq!(read(text).unwrap(), text);
        assert_eq!(read(&[b"\xEF\xBB\xBF", text].concat()[..]).unwrap(), text);
    }
}
