//! Finds the files that an `include` names, by glob(3) as Redis does.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{io, mem};

use nix::libc;

const WILDCARDS: &[u8] = b"*?[";

/// The files in sorted order. A relative pattern starts from `folder`. A pattern with wildcards
/// may match nothing, whereas a plain name is given back whether or not it exists.
pub(super) fn expand(folder: &Path, pattern: &Path) -> io::Result<Vec<PathBuf>> {
    if !pattern.as_os_str().as_bytes().iter().any(|byte| WILDCARDS.contains(byte)) {
        return Ok(vec![folder.join(pattern)]);
    }
    let mut literal_folder = Vec::new();
    for &byte in folder.as_os_str().as_bytes() {
        if WILDCARDS.contains(&byte) || byte == b'\\' {
            literal_folder.push(b'\\');
        }
        literal_folder.push(byte);
    }
    let full = Path::new(OsStr::from_bytes(&literal_folder)).join(pattern);
    glob(&CString::new(full.as_os_str().as_bytes())?)
}

fn glob(pattern: &CStr) -> io::Result<Vec<PathBuf>> {
    // SAFETY: zeroes are an empty list. glob(3) fills it with `gl_pathc` C strings, which are
    // copied before the list is freed.
    unsafe {
        let mut found: libc::glob_t = mem::zeroed();
        let paths = match libc::glob(pattern.as_ptr(), 0, None, &mut found) {
            0 => Ok((0..found.gl_pathc)
                .map(|index| CStr::from_ptr(*found.gl_pathv.add(index)))
                .map(|path| OsStr::from_bytes(path.to_bytes()).into())
                .collect()),
            libc::GLOB_NOMATCH => Ok(Vec::new()),
            _ => Err(io::Error::last_os_error()),
        };
        libc::globfree(&mut found);
        paths
    }
}
