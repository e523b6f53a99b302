//! Keeping the sentinel's state in its configuration file.

use std::error::Error;
use std::fs::{self, OpenOptions};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use config::merge::{Wanted, merge};
use config::{Lines, LogLevel};
use engine::Engine;
use sentinel::{DIRECTIVES, Words};

use crate::settings::rewrite::{self, replace_file};

pub(super) struct StateFile {
    path: PathBuf,
    /// What was last written, for a file that has been deleted since.
    text: Vec<u8>,
    others: Others,
}

/// The settings beside the `sentinel` lines that can change at run time.
#[derive(PartialEq)]
struct Others {
    users: Option<Lines>,
    log_level: LogLevel,
}

impl Others {
    fn of(engine: &Engine) -> Self {
        let config = engine.config();
        let users = config
            .aclfile
            .is_none()
            .then(|| engine.acl.users_as_directives(&config, &engine.commands));
        Self { users, log_level: config.loglevel }
    }
}

impl StateFile {
    /// Saves the first state, which proves that it can be done.
    pub fn open(engine: &Engine, path: Option<PathBuf>, lines: Vec<Words>) -> Result<Self, String> {
        let path = path.ok_or("a sentinel needs a configuration file, to keep its state in")?;
        let mut file = Self { path, text: Vec::new(), others: Others::of(engine) };
        check_writable(&file.path).and_then(|()| file.write(engine, &lines)).map_err(|error| {
            let path = file.path.display();
            format!("{path}: a sentinel must be able to rewrite this file in its folder: {error}")
        })?;
        Ok(file)
    }

    pub fn save(&mut self, engine: &Engine, lines: Vec<Words>) -> Result<(), String> {
        self.write(engine, &lines).map_err(|error| format!("{}: {error}", self.path.display()))
    }

    fn write(&mut self, engine: &Engine, lines: &[Words]) -> Result<(), Box<dyn Error>> {
        let old = match config::text::read_file(&self.path) {
            Err(error) if error.kind() == ErrorKind::NotFound => self.text.clone(),
            read => read?,
        };
        let wanted = DIRECTIVES.iter().map(|&subject| Wanted {
            names: vec!["sentinel"],
            subject: Some(subject),
            lines: lines.iter().filter(|words| words[0] == subject.as_bytes()).cloned().collect(),
            goes_last: false,
        });
        let mut text = merge(&old, &wanted.collect::<Vec<_>>());
        let others = Others::of(engine);
        if others != self.others {
            let mut config = rewrite::load(&text, &self.path)?;
            config.user = others.users.clone().unwrap_or(config.user);
            config.loglevel = others.log_level;
            text = rewrite::updated(&text, &self.path, &config)?;
        }
        replace_file(&self.path, &text)?;
        self.text = text;
        self.others = others;
        Ok(())
    }
}

/// Replacing a file takes no right to write to it, but one that is protected should stay as it is.
fn check_writable(path: &Path) -> Result<(), Box<dyn Error>> {
    if fs::metadata(path)?.permissions().readonly() {
        return Err("it is read-only".into());
    }
    OpenOptions::new().append(true).open(path)?;
    Ok(())
}
