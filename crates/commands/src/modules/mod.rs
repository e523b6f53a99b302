//! The value types that are modules in Redis. Each is wholly in its own folder, which exports a
//! `MODULE`.

mod common;
#[cfg(test)]
mod tests;

use std::sync::LazyLock;

use engine::Module;
use store::ModuleType;

pub(crate) use self::json::restore_as_release_0_1;
pub(crate) use self::timeseries::{follow_rename, lock_for_rename};

/// Declares each folder, and lists its `MODULE`.
macro_rules! modules {
    ($(mod $folder:ident;)*) => {
        $(mod $folder;)*

        /// In the order of MODULE LIST and of ACL CAT.
        pub(crate) static MODULES: &[&Module] = &[$(&$folder::MODULE),*];
    };
}

modules! {
    mod json;
    mod sketches;
    mod timeseries;
    mod search;
    mod vector_set;
}

pub(crate) use self::search::add_service as add_search;

/// The types that snapshots, RESTORE and the analyser can load.
pub fn module_types() -> rdb::ModuleTypes {
    static TYPES: LazyLock<Vec<&ModuleType>> =
        LazyLock::new(|| MODULES.iter().flat_map(|module| module.value_types).copied().collect());
    &TYPES
}
