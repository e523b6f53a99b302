//! The list of the files that make up the append-only file: one base, and increments in order.

use std::fs;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use config::Config;

use crate::durable::{DRAFT_PREFIX, Draft};

#[derive(Clone)]
pub struct Part {
    pub name: String,
    number: u64,
}

#[derive(Clone, Default)]
pub struct Manifest {
    pub folder: PathBuf,
    /// What every file's name starts with.
    pub stem: String,
    pub base: Option<Part>,
    pub increments: Vec<Part>,
    /// Files that a rewrite has replaced, and `aof-disable-auto-gc` has kept.
    pub history: Vec<Part>,
}

impl Manifest {
    /// The manifest that the settings name. One that does not exist has no parts.
    pub fn read(config: &Config) -> io::Result<Self> {
        let stem = config.appendfilename.to_string_lossy().into_owned();
        let empty =
            Self { folder: config.dir.join(&config.appenddirname), stem, ..Self::default() };
        match Self::open(&empty.path()) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(empty),
            manifest => manifest,
        }
    }

    pub fn open(path: &Path) -> io::Result<Self> {
        let stem = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        let mut this =
            Self { folder: path.parent().unwrap_or(path).to_owned(), stem, ..Self::default() };
        let invalid = |reason| io::Error::new(ErrorKind::InvalidData, reason);
        let text = config::text::read_file(path)?;
        for (index, line) in text.split(|&byte| byte == b'\n').enumerate() {
            this.add(line.trim_ascii()).map_err(|reason| {
                invalid(format!("line {} of the manifest {reason}", index + 1))
            })?;
        }
        if this.parts().next().is_none() {
            return Err(invalid("the manifest names no file".into()));
        }
        Ok(this)
    }

    fn add(&mut self, line: &[u8]) -> Result<(), &'static str> {
        if line.is_empty() || line.starts_with(b"#") {
            return Ok(());
        }
        let words = resp::split_words(line).ok_or("has unbalanced quotes")?;
        let field = |name: &str| {
            let pair = words
                .as_chunks::<2>()
                .0
                .iter()
                .find(|[key, _]| key.eq_ignore_ascii_case(name.as_bytes()));
            pair.and_then(|[_, value]| str::from_utf8(value).ok())
                .ok_or("lacks its file, seq or type")
        };
        let part = Part {
            name: field("file")?.to_owned(),
            number: field("seq")?.parse().map_err(|_| "has a bad seq")?,
        };
        match field("type")? {
            _ if part.name.contains('/') => return Err("names a file in another folder"),
            "b" | "B" if self.base.is_some() => return Err("names a second base"),
            "b" | "B" => self.base = Some(part),
            "i" | "I" if self.increments.last().is_some_and(|last| last.number >= part.number) => {
                return Err("is out of order");
            }
            "i" | "I" => self.increments.push(part),
            "h" | "H" => self.history.push(part),
            _ => return Err("has an unknown type"),
        }
        Ok(())
    }

    pub fn path(&self) -> PathBuf {
        self.folder.join(format!("{}.manifest", self.stem))
    }

    pub fn path_of(&self, part: &Part) -> PathBuf {
        self.folder.join(&part.name)
    }

    /// In the order of loading.
    pub fn parts(&self) -> impl Iterator<Item = &Part> {
        self.base.iter().chain(&self.increments)
    }

    /// The size of all its files.
    pub fn size(&self) -> io::Result<u64> {
        self.parts().map(|part| Ok(self.path_of(part).metadata()?.len())).sum()
    }

    /// The single file of Redis 6 and before, as a base.
    pub fn old_single_file(&self) -> Part {
        Part { name: self.stem.clone(), number: 1 }
    }

    /// A base is a snapshot, or else commands.
    pub fn next_base(&self, is_snapshot: bool) -> Part {
        let number = self.base.as_ref().map_or(1, |base| base.number.saturating_add(1));
        let extension = if is_snapshot { "rdb" } else { "aof" };
        Part { name: format!("{}.{number}.base.{extension}", self.stem), number }
    }

    pub fn next_increment(&self) -> Part {
        let kept = self.history.iter().filter(|part| part.name.ends_with(".incr.aof"));
        let last = kept.chain(&self.increments).map(|part| part.number).max();
        let number = last.map_or(1, |last| last.saturating_add(1));
        Part { name: format!("{}.{number}.incr.aof", self.stem), number }
    }

    /// All its files, but for those that an archiver has taken away.
    pub fn as_history(&self) -> Vec<Part> {
        let all = self.history.iter().chain(self.parts());
        all.filter(|part| self.path_of(part).exists()).cloned().collect()
    }

    pub fn write(&self) -> io::Result<()> {
        let mut draft = Draft::create(&self.path())?;
        let kinds = self
            .base
            .iter()
            .map(|base| (base, 'b'))
            .chain(self.history.iter().map(|it| (it, 'h')))
            .chain(self.increments.iter().map(|it| (it, 'i')));
        for (Part { name, number }, kind) in kinds {
            let escaped = name.as_bytes().escape_ascii().to_string();
            let quote = if escaped == *name && !name.contains(' ') { "" } else { "\"" };
            draft.file.write_all(
                format!("file {quote}{escaped}{quote} seq {number} type {kind}\n").as_bytes(),
            )?;
        }
        draft.file.sync_all()?;
        draft.publish()
    }

    /// Removes the parts that it has replaced, and those that a crash left behind.
    pub fn remove_strays(&self, replaced: &Self) {
        let is_a_part = |name: &str| {
            let suffix = name
                .strip_prefix(&self.stem)
                .and_then(|rest| rest.strip_prefix('.')?.split_once('.'));
            suffix.is_some_and(|(number, kind)| {
                number.parse::<u64>().is_ok()
                    && matches!(kind, "base.rdb" | "base.aof" | "incr.aof")
            })
        };
        for entry in fs::read_dir(&self.folder).into_iter().flatten().flatten() {
            let name = entry.file_name().to_string_lossy().into_owned();
            let draft_of =
                name.strip_prefix(DRAFT_PREFIX).and_then(|rest| rest.splitn(3, '-').nth(2));
            let is_ours = is_a_part(draft_of.unwrap_or(&name))
                || replaced.parts().chain(&replaced.history).any(|part| part.name == name);
            if is_ours && self.parts().chain(&self.history).all(|part| part.name != name) {
                _ = fs::remove_file(entry.path());
            }
        }
    }
}
