//! The parts that search's replies share.

use resp::Reply;
use search::{Name, Value};

/// A simple string, as Redis gives names, unless the text cannot be one.
pub(super) fn name(reply: &mut Reply, text: &[u8]) {
    match str::from_utf8(text) {
        Ok(text) if !text.contains(['\r', '\n']) => reply.status(text),
        _ => reply.bulk(text),
    }
}

pub(super) fn value(reply: &mut Reply, own: &Value) {
    match own {
        Value::List(items) => {
            reply.array(items.len());
            items.iter().for_each(|item| value(reply, item));
        }
        scalar => reply.bulk_or_null(scalar.text()),
    }
}

pub(super) fn fields(reply: &mut Reply, fields: &[(Name, Value)]) {
    reply.map(fields.len());
    for (name, own) in fields {
        reply.bulk(name);
        value(reply, own);
    }
}

/// Writes RESP3's map of results. `write` writes the array of those.
pub(super) fn results(
    reply: &mut Reply,
    total: u64,
    is_cut_short: bool,
    write: impl FnOnce(&mut Reply),
) {
    reply.map(5);
    reply.status("attributes");
    reply.array(0);
    ["format", "STRING", "results"].iter().for_each(|word| reply.status(word));
    write(reply);
    reply.status("total_results");
    reply.count(total as usize);
    reply.status("warning");
    warnings(reply, is_cut_short);
}

pub(super) fn warnings(reply: &mut Reply, is_cut_short: bool) {
    reply.array(is_cut_short.into());
    if is_cut_short {
        reply.status("Max prefix expansions limit was reached");
    }
}

/// Ends one result of RESP3's.
pub(super) fn end_result(reply: &mut Reply) {
    reply.status("values");
    reply.array(0);
}

/// A map whose entries are counted as they are written.
pub(super) struct Map<'a> {
    reply: &'a mut Reply,
    len: usize,
}

impl Map<'_> {
    pub(super) fn write(reply: &mut Reply, write: impl FnOnce(&mut Map)) {
        let mark = reply.mark();
        let mut map = Map { reply, len: 0 };
        write(&mut map);
        let len = map.len;
        reply.insert(mark, |reply| reply.map(len));
    }

    /// As RESP2 gives a field of a schema: the entries and then some words, in one array.
    pub(super) fn write_with_flags(
        reply: &mut Reply,
        flags: &[&str],
        write: impl FnOnce(&mut Map),
    ) {
        let mark = reply.mark();
        let mut map = Map { reply, len: 0 };
        write(&mut map);
        let len = 2 * map.len + flags.len();
        flags.iter().for_each(|flag| reply.status(flag));
        reply.insert(mark, |reply| reply.array(len));
    }

    /// Starts an entry, whose value the caller writes.
    pub(super) fn key(&mut self, key: &str) -> &mut Reply {
        self.len += 1;
        self.reply.status(key);
        self.reply
    }

    pub(super) fn name(&mut self, key: &str, text: &[u8]) {
        name(self.key(key), text);
    }

    pub(super) fn names<T: AsRef<[u8]>>(&mut self, key: &str, texts: impl IntoIterator<Item = T>) {
        let (reply, texts) = (self.key(key), Vec::from_iter(texts));
        reply.array(texts.len());
        texts.iter().for_each(|text| name(reply, text.as_ref()));
    }
}
