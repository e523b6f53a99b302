//! Configuration files. What CONFIG REWRITE would write for a setting must load as the same value.
//! No `include` is followed, so no file is read.
#![no_main]

use config::directive::{Directive, Source, parse_file};
use config::merge::{Wanted, merge};
use config::{Config, Setting};

libfuzzer_sys::fuzz_target!(|text: &[u8]| {
    let Ok(directives) = parse_file(text, &Source::Input) else { return };
    for Directive { name, values, .. } in directives.iter().take(8) {
        let Some(setting) = Setting::find(name) else { continue };
        let mut config = Config::default();
        _ = config.with_changes(&[(name, &values.join(&b' '))], true);
        // It is the loader that adds up the lines of `save`.
        if setting.set_from_line(&mut config, values).is_err() || setting.name == "save" {
            continue;
        }
        let (names, lines) = (setting.names().collect(), setting.lines(&config));
        let rewritten = merge(text, &[Wanted { names, subject: None, lines, goes_last: false }]);
        let reloaded = load(&rewritten, setting).expect("the rewritten file loads");
        assert_eq!(setting.lines(&reloaded), setting.lines(&config), "{}", setting.name);
    }
});

fn load(text: &[u8], setting: &Setting) -> Option<Config> {
    let mut config = Config::default();
    for directive in parse_file(text, &Source::Input).ok()? {
        if setting.names().any(|name| name.as_bytes() == directive.name) {
            setting.set_from_line(&mut config, &directive.values).ok()?;
        }
    }
    Some(config)
}
