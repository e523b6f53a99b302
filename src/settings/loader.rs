//! Applies directives in order, following includes.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use config::directive::{Directive, Place, Source, parse_file};
use config::{Config, OBSOLETE_DIRECTIVES, Setting, Support, text};

use super::include::expand;
use super::{Blame, LoadError, Loaded, Problem, unknown};

const MAX_INCLUDE_DEPTH: usize = 16;
/// The files of the modules whose commands are built in, without their extensions.
const BUILT_IN_MODULES: &[&str] = &["rejson", "redisbloom", "redisearch", "redistimeseries"];

#[derive(Default)]
pub(super) struct Loader {
    pub(super) config: Config,
    /// Where each setting was last given.
    pub(super) places: HashMap<&'static str, Place>,
    /// Where each `sentinel` line was.
    pub(super) sentinel_places: Vec<Place>,
    notices: Vec<String>,
    include_depth: usize,
}

impl Loader {
    pub(super) fn read(&mut self, text: &[u8], source: &Source) -> Result<(), LoadError> {
        parse_file(text, source)?.into_iter().try_for_each(|directive| self.apply(directive))
    }

    pub(super) fn apply(&mut self, directive: Directive) -> Result<(), LoadError> {
        let Directive { place, name, values } = directive;
        if name == b"include" {
            let [pattern] = &values[..] else { return Err(place.error(Problem::IncludeArity)) };
            return self.include(Path::new(OsStr::from_bytes(pattern)), &place);
        }
        if OBSOLETE_DIRECTIVES.iter().any(|obsolete| obsolete.as_bytes() == name) {
            return Ok(());
        }
        let setting =
            Setting::find(&name).ok_or_else(|| place.error(unknown_directive(&name, &values)))?;
        self.set(setting, &values).map_err(|problem| place.error(problem))?;
        if let ("loadmodule", [file, arguments @ ..]) = (setting.name.as_str(), &values[..]) {
            let module = built_in_module(file).map_err(|problem| place.error(problem))?;
            self.notices.push(format!("{place}: '{module}' is built in, so no file is loaded"));
            self.apply_module_arguments(module, arguments, &place)?;
        }
        if setting.name == "sentinel" {
            self.sentinel_places.push(place.clone());
        }
        self.places.insert(&setting.name, place);
        Ok(())
    }

    /// Old versions of the modules took their settings on the `loadmodule` line, each name followed
    /// by its value. A directive for the same setting counts for more, wherever it is.
    fn apply_module_arguments(
        &mut self,
        module: &str,
        mut arguments: &[Vec<u8>],
        place: &Place,
    ) -> Result<(), LoadError> {
        while let [name, rest @ ..] = arguments {
            arguments = rest;
            let Some(setting) = config::modules::setting_for(module, name) else { continue };
            let value = arguments.split_off(..1).unwrap_or_default();
            if !self.places.contains_key(setting.name.as_str()) {
                self.set(setting, value).map_err(|problem| place.error(problem))?;
            }
        }
        Ok(())
    }

    /// Features still to come are judged only now, since a later line may turn one off again.
    pub(super) fn finish(mut self, file: Option<PathBuf>) -> Result<Loaded, LoadError> {
        self.config.dir = existing_folder(self.config.dir)
            .map_err(|problem| Source::CommandLine.whole().error(problem))?;
        if self.config.cluster_enabled && !self.config.is_sentinel() {
            if let Some(place) =
                self.places.get("replicaof").filter(|_| self.config.replicaof.is_some())
            {
                return Err(place.error(Problem::ReplicaInCluster));
            }
            self.config.databases = 1;
        } else {
            self.config.cluster_enabled = false;
        }
        let mut warnings = Vec::new();
        for setting in Setting::all().filter(|setting| setting.is_in_use(&self.config)) {
            let name = setting.name.as_str();
            let Some(place) = self.places.get(name) else { continue };
            match setting.support {
                Support::Works | Support::NoEffect => {}
                Support::Pending => warnings
                    .push(format!("{place}: Russet does not support '{name}' yet, and ignores it")),
            }
        }
        Ok(Loaded { config: self.config, file, notices: self.notices, warnings })
    }

    fn set(&mut self, setting: &'static Setting, values: &[Vec<u8>]) -> Result<(), Problem> {
        let (earlier_dir, earlier_save) = (self.config.dir.clone(), self.config.save.clone());
        let name = setting.name.as_str();
        setting
            .set_from_line(&mut self.config, values)
            .map_err(|reason| Problem::Invalid { name, reason })?;
        match name {
            // Redis changes folder at this line, which moves the relative paths after it.
            "dir" => self.config.dir = existing_folder(earlier_dir.join(&self.config.dir))?,
            // The first line replaces the default, later ones add to it, and an empty one clears.
            "save" if self.places.contains_key(name) && !self.config.save.is_empty() => {
                self.config.save.splice(..0, earlier_save);
            }
            _ => {}
        }
        Ok(())
    }

    fn include(&mut self, pattern: &Path, place: &Place) -> Result<(), LoadError> {
        if self.include_depth == MAX_INCLUDE_DEPTH {
            return Err(place.error(Problem::IncludeDepth));
        }
        let failed =
            |path: &Path, error| place.error(Problem::Include { path: path.into(), error });
        self.include_depth += 1;
        for path in expand(&self.config.dir, pattern).map_err(|error| failed(pattern, error))? {
            let text = text::read_file(&path).map_err(|error| failed(&path, error))?;
            self.read(&text, &Source::File(path))?;
        }
        self.include_depth -= 1;
        Ok(())
    }
}

fn built_in_module(file: &[u8]) -> Result<&'static str, Problem> {
    let path = Path::new(OsStr::from_bytes(file));
    let stem = path.file_stem().unwrap_or_default().to_string_lossy().to_lowercase();
    let known = BUILT_IN_MODULES.iter().find(|name| stem.trim_start_matches("lib") == **name);
    known.copied().ok_or_else(|| Problem::Module(path.into()))
}

fn existing_folder(path: PathBuf) -> Result<PathBuf, Problem> {
    match path.canonicalize() {
        Ok(folder) if folder.is_dir() => Ok(folder),
        Ok(_) => Err(Problem::Dir { path, error: io::ErrorKind::NotADirectory.into() }),
        Err(error) => Err(Problem::Dir { path, error }),
    }
}

fn unknown_directive(name: &[u8], values: &[Vec<u8>]) -> Problem {
    let known: Vec<_> = Setting::all().flat_map(Setting::names).chain(["include"]).collect();
    unknown::describe(name, values, &known)
}
