//! The time and the memory that `russet analyze` takes for a file of ten million keys.

use std::io::{self, BufWriter, Write};
use std::process::{Command, Stdio};
use std::time::Instant;

use nix::sys::resource::{UsageWho, getrusage};

const KEYS: u32 = 10_000_000;
const DEADLINE_MILLIS: u64 = 4_000_000_000_000;

// As the RDB format has them.
const STRING: u8 = 0;
const HASH: u8 = 4;
const DEADLINE: u8 = 252;
const END: u8 = 255;

pub fn run(program: &str) -> io::Result<()> {
    let file = tempfile::NamedTempFile::new()?;
    write_keys(&mut BufWriter::new(file.as_file()))?;
    let began = Instant::now();
    let mut command = Command::new(program);
    let output = command.arg("analyze").arg(file.path()).stderr(Stdio::inherit()).output()?;
    let (seconds, report) =
        (began.elapsed().as_secs_f64(), String::from_utf8_lossy(&output.stdout));
    if !report.contains(" 10,000,000 keys") {
        return Err(io::Error::other("the analysis has not found every key"));
    }
    let peak = getrusage(UsageWho::RUSAGE_CHILDREN)?.max_rss() / 1024;
    let size = file.as_file().metadata()?.len() >> 20;
    println!("{KEYS} keys in {size} MB: {seconds:.1} s, {peak} MB resident at the peak");
    Ok(())
}

/// A tenth are hashes of ten fields, and three tenths have a TTL. A fifth have a prefix of their own.
fn write_keys(out: &mut impl Write) -> io::Result<()> {
    let mut rng = fastrand::Rng::with_seed(1);
    out.write_all(b"REDIS0011")?;
    for index in 0..KEYS {
        let token: String = (0..32).map(|_| rng.alphanumeric()).collect();
        let (kind, name) = match index % 10 {
            0 => (HASH, format!("user:{index}:profile")),
            1..=3 => (STRING, format!("session:{token}")),
            4 | 5 => (STRING, format!("cache:{token:.16}:body")),
            _ => (STRING, format!("shop{}:order:{index}:state", rng.u32(..100))),
        };
        if name.starts_with("session") {
            out.write_all(&[DEADLINE])?;
            out.write_all(&DEADLINE_MILLIS.to_le_bytes())?;
        }
        out.write_all(&[kind])?;
        write_short(out, &name)?;
        if kind == STRING {
            write_short(out, &token)?;
            continue;
        }
        out.write_all(&[10])?;
        for field in 0..10 {
            write_short(out, &format!("field{field}"))?;
            write_short(out, &token[field..field + 10])?;
        }
    }
    // A checksum of zero is none.
    out.write_all(&[END, 0, 0, 0, 0, 0, 0, 0, 0])?;
    out.flush()
}

/// For a string of under 64 bytes.
fn write_short(out: &mut impl Write, text: &str) -> io::Result<()> {
    out.write_all(&[text.len() as u8])?;
    out.write_all(text.as_bytes())
}
