//! Builds Lua 5.1 from the `lua-src` crate, with the changes in [`CHANGES`].

use std::path::{Path, PathBuf};
use std::{env, fs};

/// Each is a file, a text that it has exactly once, and what takes its place, where `@` stands for
/// the text itself. `changes.h` has the functions, and says why.
const CHANGES: &[(&str, &str, &str)] = &[
    ("lstring.c", "#include \"lstring.h\"", "@\n#include \"changes.h\""),
    ("lstring.c", "(l>>5)+1;", "1;"),
    ("lstring.c", "for (l1=l;", "if (l >= RUSSET_LONG_STRING) h = russet_hash(L, str, l); else @"),
    ("lstrlib.c", "#include \"lualib.h\"", "@\n#include \"changes.h\""),
    // Each step of the matcher, and each of its loops that takes no step.
    ("lstrlib.c", "init: /*", "init: russet_work(ms->L, 1); /*"),
    ("lstrlib.c", "} while (*p != ']');", "@ russet_work(ms->L, p - start);"),
    ("lstrlib.c", "*classend (MatchState *ms, const char *p) {", "@ const char *start = p;"),
    ("lstrlib.c", "while ((s+i)<ms->src_end &&", "@ russet_work(ms->L, ep - p) &&"),
    ("lstrlib.c", "while (++s < ms->src_end", "@ && russet_work(ms->L, 1)"),
    ("lstrlib.c", "len = ms->capture[l].len;", "@ russet_work(ms->L, len / RUSSET_BYTES_A_STEP);"),
    ("lstrlib.c", "lua_tolstring(ms->L, 3, &l);", "@ russet_work(ms->L, l);"),
    // The stock search for plain text is quadratic.
    ("lstrlib.c", "lmemfind(s+init,", "memmem(s+init,"),
    ("lvm.c", "#include \"lvm.h\"", "@\n#include \"changes.h\""),
    ("lvm.c", "lua_number2str(s, n);", "if (!russet_spell_integer(s, n)) @"),
    (
        "lvm.c",
        "Protect(luaV_gettable(L, &g,",
        "if (!russet_read_field(L, cl->env, rawtsvalue(rb), ra)) @",
    ),
    ("lvm.c", "Protect(luaV_gettable(L, RB(i),", "if (!russet_read(L, RB(i), RKC(i), ra)) @"),
    // Only this file knows the node that stands for none.
    (
        "ltable.c",
        "int luaH_getn (",
        "int russet_is_list(Table *t) { return t->node == dummynode; }\n@",
    ),
    ("ltablib.c", "#include \"lualib.h\"", "@\n#include \"changes.h\""),
    ("ltablib.c", "sort_comp (lua_State *L, int a, int b) {", "@ russet_work(L, 1);"),
];

fn main() {
    println!("cargo::rerun-if-changed=changes.h");
    println!("cargo::rustc-check-cfg=cfg(fuzzing)");
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("Cargo sets it"));
    let changed = out.join("source");
    fs::create_dir_all(&changed).unwrap();

    let mut build = cc::Build::new();
    for entry in fs::read_dir(stock_source(&out.join("stock"))).unwrap() {
        let path = entry.unwrap().path();
        let name = path.file_name().unwrap().to_str().unwrap();
        if name.ends_with(".c") {
            build.file(changed.join(name));
        } else if !name.ends_with(".h") {
            continue;
        }
        fs::write(changed.join(name), with_changes(name, fs::read_to_string(&path).unwrap()))
            .unwrap();
    }
    build.include(&changed).include(".").warnings(false);
    build.define("LUA_USE_LINUX", None).define("_GNU_SOURCE", None);
    if env::var("PROFILE").is_ok_and(|profile| profile == "debug") {
        build.define("LUA_USE_APICHECK", None);
    }
    // mlua-sys calls Lua too, and comes after this crate on the linker's command line.
    build.link_lib_modifier("+whole-archive").compile("lua");

    println!("cargo::rustc-env=GCC_VERSION={}", gcc_version(&out));
}

fn with_changes(name: &str, mut source: String) -> String {
    for (_, text, replacement) in CHANGES.iter().filter(|(file, ..)| *file == name) {
        assert_eq!(source.matches(text).count(), 1, "{name} should have `{text}` once");
        source = source.replace(text, &replacement.replace('@', text));
    }
    source
}

/// The folder of Lua's source. `lua-src` tells it only to the compiler, so this lets it make a
/// quick build, and has the compiler list the files that it has read.
#[allow(unsafe_code)]
fn stock_source(out: &Path) -> PathBuf {
    let flags = env::var("CFLAGS").unwrap_or_default();
    // SAFETY: no other thread is running.
    unsafe { env::set_var("CFLAGS", format!("{flags} -MMD")) };
    let built =
        lua_src::Build::new().out_dir(out).opt_level("0").debug(false).build(lua_src::Lua51);
    // SAFETY: as above.
    unsafe { env::set_var("CFLAGS", flags) };

    let mut files = fs::read_dir(built.lib_dir()).unwrap().map(|entry| entry.unwrap().path());
    let list = files.find(|path| path.to_string_lossy().ends_with("lstring.d"));
    // The list is a rule for make: `lstring.o: FOLDER/lstring.c HEADER...`.
    let rule = fs::read_to_string(list.expect("the compiler has listed its input")).unwrap();
    let (_, inputs) = rule.split_once(".o:").unwrap();
    let (folder, _) = inputs.split_once("lstring.c").unwrap();
    let folder = folder.replace("\\\n", "").replace("\\ ", " ").replace("\\#", "#");
    folder.trim_start().replace("$$", "$").into()
}

/// The version of GCC that the C compiler is, or says that it can stand in for.
fn gcc_version(out: &Path) -> String {
    let probe = out.join("version.c");
    fs::write(&probe, "__GNUC__ __GNUC_MINOR__ __GNUC_PATCHLEVEL__\n").unwrap();
    let expanded = String::from_utf8(cc::Build::new().file(probe).expand()).unwrap();
    let lines = expanded.lines().filter(|line| !line.starts_with('#'));
    lines.flat_map(str::split_whitespace).collect::<Vec<_>>().join(".")
}
