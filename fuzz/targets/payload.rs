//! What the targets for the modules' values share. Their input is a DUMP payload without its footer.

use config::Config;
use rdb::{Decoder, Encoder, ModuleTypes};
use store::{Entry, Key, ModuleValue};

const FOOTER: &[u8] = b"\x0b\0\0\0\0\0\0\0\0\0";

fn decode(payload: &[u8], types: ModuleTypes) -> Option<Entry> {
    let mut decoder = Decoder::for_stored(keyspace::small_form_limits(&Config::default()), types);
    decoder.restore(Key::new(b"k"), payload).ok()
}

/// A module's value, if the input is one. What is accepted must be accepted again once it is written.
pub fn restore(data: &[u8], types: ModuleTypes) -> Option<Entry> {
    const MODULE: u8 = 7;
    let entry = decode(&[&[MODULE], data.get(1..)?, FOOTER].concat(), types)?;
    assert!(decode(&Encoder::new(false).dump(&entry), types).is_some());
    Some(entry)
}

/// So must what writes have made of it.
#[allow(dead_code, reason = "not every target writes")]
pub fn assert_loads(value: impl ModuleValue, types: ModuleTypes) {
    if value.heap_bytes() < 1 << 20 {
        let entry = Entry::with_object(Key::new(b"k"), value);
        assert!(decode(&Encoder::new(false).dump(&entry), types).is_some());
    }
}
