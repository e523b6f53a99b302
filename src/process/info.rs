//! INFO's figures about the process and its machine.

use std::env;
use std::fs::File;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use config::Config;
use engine::{Context, Fields};
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::sysinfo::sysinfo;
use nix::sys::time::TimeVal;
use nix::sys::utsname::uname;
use parking_lot::Mutex;

use super::{Process, supervisor};

/// Tells builds apart. It is a hash of the program's start, which holds its layout and the id that
/// the linker has derived from all its contents.
pub static BUILD_ID: LazyLock<String> = LazyLock::new(|| {
    let mut start = Vec::new();
    match File::open("/proc/self/exe").and_then(|it| it.take(4096).read_to_end(&mut start)) {
        Ok(_) => openssl::sha::sha256(&start)[..8].iter().map(|it| format!("{it:02x}")).collect(),
        Err(_) => "unknown".into(),
    }
});

/// The line of `redis-server --version`, from which test fixtures read what the server can do.
pub fn version_as_redis() -> String {
    format!(
        "Redis server v={} sha=00000000:0 malloc={} bits={} build={} (Russet {})",
        engine::REDIS_VERSION,
        store::Allocator::name_in_use(),
        usize::BITS,
        *BUILD_ID,
        env!("CARGO_PKG_VERSION"),
    )
}

/// What does not change while a server runs, and costs a system call to learn.
struct Machine {
    os: Option<String>,
    executable: PathBuf,
    process_id: u32,
    memory_bytes: Option<usize>,
}

/// INFO first asks for it, which is after a daemon has forked.
static MACHINE: LazyLock<Machine> = LazyLock::new(|| Machine {
    os: uname().ok().map(|system| {
        let [name, release, machine] =
            [system.sysname(), system.release(), system.machine()].map(|it| it.display());
        format!("{name} {release} {machine}")
    }),
    executable: env::current_exe().unwrap_or_default(),
    process_id: std::process::id(),
    // Not from /proc/meminfo, which systemd's ProcSubset hides.
    memory_bytes: sysinfo().ok().map(|system| system.ram_total() as usize),
});

/// The memory that the system has given the process, as of at most 10 ms ago. Redis's is up to 100 ms old.
pub fn resident_bytes() -> Option<usize> {
    const VALID_FOR: Duration = Duration::from_millis(10);
    static LAST: Mutex<Option<(Instant, usize)>> = Mutex::new(None);
    let mut last = LAST.lock();
    if last.is_none_or(|(read, _)| read.elapsed() > VALID_FOR) {
        *last = memory_stats::memory_stats().map(|stats| (Instant::now(), stats.physical_mem));
    }
    last.map(|(_, bytes)| bytes)
}

pub fn server(process: &Process, ctx: &Context, fields: &mut Fields) {
    let config = &**ctx.config;
    if let Some(os) = &MACHINE.os {
        fields.add("os", os);
    }
    let config_file = process.config_file.clone().unwrap_or_default();
    let uptime = process.started.elapsed().as_secs();
    fields
        .add("redis_build_id", &*BUILD_ID)
        .add("multiplexing_api", "epoll")
        .add("process_id", MACHINE.process_id)
        .add("process_supervised", supervisor::name())
        .add("run_id", &process.run_id)
        .add("tcp_port", if config.port == 0 { config.tls_port } else { config.port })
        .add("uptime_in_seconds", uptime)
        .add("uptime_in_days", uptime / 86_400)
        .add("configured_hz", config.hz)
        .add_bytes("executable", MACHINE.executable.as_os_str().as_bytes())
        .add_bytes("config_file", config_file.as_os_str().as_bytes());
    if !config.availability_zone.is_empty() {
        fields.add_bytes("availability_zone", &config.availability_zone);
    }
    listeners(config, fields);
}

/// Each kind has its own number, as in Redis.
fn listeners(config: &Config, fields: &mut Fields) {
    let binds: String = config.bind.iter().map(|address| format!(",bind={address}")).collect();
    let tcp = |name, port| {
        (port != 0 && !binds.is_empty())
            .then(|| format!("name={name}{binds},port={port}").into_bytes())
    };
    let unix = config
        .unixsocket
        .as_ref()
        .map(|path| [b"name=unix,bind=", path.as_os_str().as_bytes()].concat());
    let kinds = [tcp("tcp", config.port), unix, tcp("tls", config.tls_port)];
    for (number, listener) in kinds.into_iter().enumerate() {
        if let Some(listener) = listener {
            fields.add_bytes(format_args!("listener{number}"), &listener);
        }
    }
}

pub fn system_memory(_: &Context, fields: &mut Fields) {
    if let Some(bytes) = MACHINE.memory_bytes {
        fields.add_size("total_system_memory", bytes);
    }
}

pub fn cpu(_: &Context, fields: &mut Fields) {
    let seconds = |time: TimeVal| format!("{}.{:06}", time.tv_sec(), time.tv_usec());
    for (suffix, who) in [("", UsageWho::RUSAGE_SELF), ("_children", UsageWho::RUSAGE_CHILDREN)] {
        if let Ok(usage) = getrusage(who) {
            fields
                .add(format_args!("used_cpu_sys{suffix}"), seconds(usage.system_time()))
                .add(format_args!("used_cpu_user{suffix}"), seconds(usage.user_time()));
        }
    }
}
