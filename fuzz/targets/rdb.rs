//! Files and RESTORE's payloads. A value that is accepted must bear its type's commands, and
//! must be accepted again once it has been written.
#![no_main]

use std::cell::RefCell;

use config::Config;
use engine::{Connection, Origin, Wait};
use rdb::{Decoder, Encoder, FileError, Item, Splitter};
use resp::Reply;
use store::{Entry, Key, Type};

thread_local! {
    static CONNECTION: RefCell<Connection> = {
        let engine = commands::bare_engine(Config::default()).unwrap();
        Connection::open(&engine, Origin { is_local: true, ..Origin::default() }).unwrap().into()
    };
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let mut decoder =
        Decoder::new(keyspace::small_form_limits(&Config::default()), commands::module_types());
    if data.starts_with(b"REDIS") || data.starts_with(b"VALKEY") {
        _ = read_file(data, &mut decoder, false);
        _ = read_file(data, &mut decoder, true);
    } else if Decoder::is_intact(data, true) {
        _ = Decoder::functions(data);
        if let Ok(entry) = decoder.restore(Key::new(b"k"), data) {
            exercise(&entry);
        }
    }
});

fn read_file(data: &[u8], decoder: &mut Decoder, surveys: bool) -> Result<(), FileError> {
    let splitter = Splitter::new(data, data.len() as u64, false)?;
    let mut splitter = if surveys { splitter.passing_modules() } else { splitter };
    while let Some(chunk) = splitter.next_chunk()? {
        if surveys {
            chunk.survey(decoder, |_, _, _, _| {})?;
            continue;
        }
        chunk.decode(decoder, |item| {
            if let Item::Key(record) = item {
                exercise(&record.entry);
            }
            Ok(())
        })?;
    }
    Ok(())
}

fn exercise(entry: &Entry) {
    let commands = match entry.value_type() {
        Type::String => "GET k\nINCR k\nPFCOUNT k\nPFADD k a\nPFMERGE k k\nAPPEND k a\n",
        Type::List => "LRANGE k 0 -1\nLINSERT k BEFORE a b\nLREM k 0 a\nRPOP k\nLPUSH k a\n",
        Type::Set => "SMEMBERS k\nSADD k 1 a\nSRANDMEMBER k -2\nSPOP k 2\n",
        Type::SortedSet => "ZRANGE k 0 -1\nZINCRBY k 1 a\nZRANK k a\nZPOPMIN k 2\nGEOPOS k a\n",
        Type::Hash => "HGETALL k\nHTTL k FIELDS 1 a\nHINCRBY k a 1\nHRANDFIELD k -2\nHDEL k a\n",
        Type::Stream => {
            "XINFO STREAM k FULL\nXINFO GROUPS k\nXREVRANGE k + -\nXPENDING k g\n\
             XREADGROUP GROUP g c STREAMS k 0\nXREADGROUP GROUP g c STREAMS k >\n\
             XAUTOCLAIM k g d 0 0\nXADD k IDMP p i * a b\nXTRIM k MAXLEN 1\nXINFO GROUPS k\n"
        }
        Type::Array => {
            "ARINFO k FULL\nARSCAN k 18446744073709551614 0\nARLASTITEMS k 5\nAROP k 0 99 SUM\n\
             ARINSERT k a\nARRING k 3 a b\nARDELRANGE k 1 99999\n"
        }
        _ => "JSON.GET k $..*\nJSON.CLEAR k $.*\nBF.INFO k\nBF.CARD k\nBF.EXISTS k a\n",
    };
    let mut restore = Reply::default();
    restore.bulks([&b"RESTORE"[..], b"k", b"0", &Encoder::new(true).dump(entry), b"REPLACE"]);
    assert_eq!(run(restore.contiguous().unwrap()).escape_ascii().to_string(), "+OK\\r\\n");
    run(commands.as_bytes());
    run(b"MEMORY USAGE k\nDUMP k\nDEL k\n");
}

fn run(mut input: &[u8]) -> Vec<u8> {
    CONNECTION.with_borrow_mut(|connection| {
        let mut replies = Vec::new();
        while !input.is_empty() {
            let (used, wait) = connection.run(input, keyspace::unix_time());
            assert!(matches!(wait, Wait::Input | Wait::Turn), "{wait:?}");
            connection.reply().drain(|bytes| replies.extend(bytes));
            input = &input[used..];
        }
        replies
    })
}
