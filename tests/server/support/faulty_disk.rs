//! A folder whose disk hangs or fails on request. `faulty_disk.c` lists the faults.

use std::fs;
use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

use super::{Process, wait_until};

pub struct FaultyDisk {
    switches: TempDir,
    data: TempDir,
}

impl FaultyDisk {
    pub fn new() -> Self {
        let disk = Self { switches: TempDir::new().unwrap(), data: TempDir::new().unwrap() };
        let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/server/support/faulty_disk.c");
        let mut compiler = Command::new("cc");
        compiler.args(["-shared", "-fPIC", "-o", "disk.so", source]).current_dir(&disk.switches);
        assert!(compiler.status().unwrap().success());
        disk
    }

    pub fn dir(&self) -> &Path {
        self.data.path()
    }

    /// The variables that give a program this disk's faults.
    pub fn environment(&self) -> [(&'static str, String); 2] {
        let switches = self.switches.path().to_str().unwrap();
        [("LD_PRELOAD", format!("{switches}/disk.so")), ("DISK_FAULTS", switches.into())]
    }

    /// Starts a server on this disk, and waits until it has loaded its data.
    pub fn start(&self, args: &str) -> Process {
        let env = self.environment();
        let env = env.each_ref().map(|(name, value)| (*name, value.as_str()));
        let process = Process::start_loading_with(self.dir(), args, &env);
        wait_until(|| !process.client().call("PING").is_error());
        process
    }

    pub fn turn_on(&self, fault: &str) {
        fs::write(self.switches.path().join(fault), "").unwrap();
    }

    pub fn turn_off(&self, fault: &str) {
        fs::remove_file(self.switches.path().join(fault)).unwrap();
    }

    pub fn is_on(&self, fault: &str) -> bool {
        self.switches.path().join(fault).exists()
    }
}
