//! Manifests and logs. A log's commands are replayed, and cutting it where the reader says must
//! leave a sound file with the same commands.
#![no_main]

use std::cell::RefCell;
use std::sync::Arc;

use config::Config;
use engine::{Engine, Replayer, Step};
use persistence::aof::manifest::Manifest;
use persistence::aof::reader;

thread_local! {
    static SERVER: RefCell<(Step, Arc<Engine>)> = {
        let engine = commands::bare_engine(Config::default()).unwrap();
        (engine.background_step(), engine).into()
    };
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
        SERVER.with_borrow_mut(|(step, engine)| {
            Replayer::with(engine, step, &mut 0, |replayer| replay(replayer, data))
        });
    }
});

fn read_manifest(text: &[u8]) {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    if let Ok(manifest) = Manifest::open(file.path()) {
        assert!(manifest.parts().all(|part| manifest.path_of(part).starts_with(&manifest.folder)));
        _ = (manifest.next_base(true), manifest.next_increment());
    }
}

fn replay(replayer: &mut Replayer, log: &[u8]) {
    let (mut replayed, mut kept) = (0, 0);
    let broken = reader::read(log, 0, u64::MAX, |commands, _| {
        for command in commands.iter().filter(|command| !fills_memory(&command.words)) {
            _ = replayer.run(&command.words);
        }
        replayed += commands.len();
        Ok(())
    });
    if replayed > 0 {
        replayer.run(&[b"FLUSHALL", b"SYNC"]).unwrap();
    }
    let Some(broken) = broken.unwrap() else { return };
    let again = reader::read(&log[..broken.sound as usize], 0, u64::MAX, |commands, _| {
        kept += commands.len();
        Ok(())
    });
    assert!(again.unwrap().is_none());
    assert_eq!(kept, replayed);
}
