//! Manifests and logs. A log's commands are replayed, and cutting it where the reader says must
//! leave a sound file with the same commands.
#![no_main]

#[path = "../../bench/src/bare.rs"]
mod bare;
#[expect(dead_code, reason = "only reading is fuzzed")]
#[path = "../../src/persistence"]
mod persistence {
    pub mod durable;
    pub mod aof {
        pub mod manifest;
        pub mod reader;
    }
}

#[path = "../../src/text.rs"]
mod text;

use std::cell::RefCell;

use engine::config::Config;
use engine::prelude::Context;
use persistence::aof::manifest::Manifest;
use persistence::aof::reader;

thread_local! {
    static CONTEXT: RefCell<Context> =
        Context::background(&bare::start(Config::default()).unwrap()).into();
}

/// A log may make a string of any size, and that would spend the run on filling memory.
fn fills_memory(words: &[&[u8]]) -> bool {
    let grows = ["setrange", "setbit", "bitfield"].map(str::as_bytes);
    grows.iter().any(|name| words[0].eq_ignore_ascii_case(name))
        && words[1..].iter().any(|word| word.len() > 6)
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    if data.starts_with(b"file") {
        read_manifest(data);
    } else {
        CONTEXT.with_borrow_mut(|ctx| ctx.replaying(&mut 0, |ctx| replay(ctx, data)));
    }
});

fn read_manifest(text: &[u8]) {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    if let Ok(manifest) = Manifest::open(file.path()) {
        assert!(manifest.parts().all(|part| manifest.path_of(part).starts_with(&manifest.folder)));
        _ = (manifest.next_base(), manifest.next_increment());
    }
}

fn replay(ctx: &mut Context, log: &[u8]) {
    let (mut replayed, mut kept) = (0, 0);
    let broken = reader::read(log, 0, |commands, _| {
        for command in commands.iter().filter(|command| !fills_memory(&command.words)) {
            _ = ctx.replay(&command.words);
        }
        replayed += commands.len();
        Ok(())
    });
    if replayed > 0 {
        ctx.replay(&[b"FLUSHALL", b"SYNC"]).unwrap();
    }
    let Some(broken) = broken.unwrap() else { return };
    let again = reader::read(&log[..broken.sound as usize], 0, |commands, _| {
        kept += commands.len();
        Ok(())
    });
    assert!(again.unwrap().is_none());
    assert_eq!(kept, replayed);
}
