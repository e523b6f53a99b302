//! Builds mimalloc from the `libmimalloc-sys` crate's source, with a size class for each multiple of 8
//! bytes up to 64. The stock build keeps to C's alignment of 16, and so wastes 8 bytes on every other
//! small key. That crate has no setting for this.

use std::env;
use std::path::PathBuf;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let include = env::var_os("DEP_MIMALLOC_INCLUDE_DIR").expect("libmimalloc-sys sets it");
    let include = PathBuf::from(include);
    cc::Build::new()
        .file(include.join("../src/static.c"))
        .include(&include)
        .define("MI_MAX_ALIGN_SIZE", "8")
        .define("MI_DEBUG", "0")
        .define("MI_BUILD_RELEASE", None)
        .define("NDEBUG", None)
        .flag("-ftls-model=initial-exec")
        .opt_level(3)
        .warnings(false)
        // All symbols are then defined before the linker comes to that crate's own build.
        .link_lib_modifier("+whole-archive")
        .compile("russet_mimalloc");
}
