//! Russet, as a process of its own on loopback.

use std::collections::HashMap;
use std::net::TcpListener;
use std::process::{Child, Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use nix::time::clock_getcpuclockid;
use nix::unistd::Pid;
use redis::{Cmd, Connection, Value, cmd, from_redis_value};
use tempfile::TempDir;

use crate::corpus::{Product, Query};

const SCHEMA: &str =
    "PREFIX 1 product: SCHEMA title TEXT description TEXT category TAG brand TAG price NUMERIC";
const POLL: Duration = Duration::from_millis(20);

/// Ends the process when it is dropped.
struct Process(Child);

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

pub struct Server {
    pub connection: Connection,
    process: Process,
    _dir: TempDir,
}

pub fn hset(key: String, product: &Product) -> Cmd {
    let mut command = cmd("HSET");
    command.arg(key).arg(&[("title", &product.title), ("description", &product.description)]);
    command.arg(&[("category", &product.category), ("brand", &product.brand)]);
    command.arg("price").arg(product.price);
    command
}

pub fn search(query: &Query) -> Cmd {
    let mut text = query.words.join(" ");
    if let Some((category, low, high)) = &query.filter {
        text += &format!(" @category:{{{category}}} @price:[{low} {high}]");
    }
    let mut command = cmd("FT.SEARCH");
    command.arg("shop").arg(text).arg(&["NOCONTENT", "DIALECT", "2", "TIMEOUT", "0"]);
    command
}

impl Server {
    pub fn start(program: &str, threads: usize) -> Result<Self> {
        let (dir, port) = (TempDir::new()?, TcpListener::bind("127.0.0.1:0")?.local_addr()?.port());
        let mut command = Command::new(program);
        command.args(["--bind", "127.0.0.1", "--port", &port.to_string(), "--save", ""]);
        command.args(["--io-threads", &threads.to_string(), "--dir"]).arg(dir.path());
        let child = command.stdout(Stdio::null()).spawn();
        let process = Process(child.with_context(|| format!("cannot start {program}"))?);
        let client = redis::Client::open(("127.0.0.1", port))?;
        for _ in 0..500 {
            if let Ok(mut connection) = client.get_connection()
                && cmd("DBSIZE").exec(&mut connection).is_ok()
            {
                return Ok(Self { connection, process, _dir: dir });
            }
            sleep(POLL);
        }
        bail!("{program} does not answer");
    }

    /// That of all its threads.
    pub fn cpu_time(&self) -> Result<Duration> {
        Ok(clock_getcpuclockid(Pid::from_raw(self.process.0.id().try_into()?))?.now()?.into())
    }

    pub fn info(&mut self, field: &str) -> Result<f64> {
        let info: redis::InfoDict = cmd("INFO").arg("everything").query(&mut self.connection)?;
        info.get(field).with_context(|| format!("INFO has no {field}"))
    }

    pub fn load(&mut self, products: &[Product]) -> Result<()> {
        let mut numbers = 0..;
        for chunk in products.chunks(500) {
            let mut pipeline = redis::pipe();
            for (product, number) in chunk.iter().zip(&mut numbers) {
                pipeline.add_command(hset(format!("product:{number}"), product));
            }
            pipeline.exec(&mut self.connection)?;
        }
        Ok(())
    }

    /// Makes the index, and returns how long it took until all `documents` could be found.
    pub fn index(&mut self, documents: usize) -> Result<Duration> {
        let started = Instant::now();
        cmd("FT.CREATE")
            .arg("shop")
            .arg(Vec::from_iter(SCHEMA.split(' ')))
            .exec(&mut self.connection)?;
        while self.info("search_number_of_active_indexes_indexing")? > 0.0 {
            sleep(POLL);
        }
        let mut info: HashMap<String, Value> =
            cmd("FT.INFO").arg("shop").query(&mut self.connection)?;
        let indexed: usize = from_redis_value(info.remove("num_docs").context("no num_docs")?)?;
        if indexed != documents {
            bail!("{indexed} of {documents} documents are indexed");
        }
        Ok(started.elapsed())
    }

    /// Waits for the merges that follow a pause in the writes.
    pub fn settle(&mut self) -> Result<()> {
        loop {
            let before = self.cpu_time()?;
            sleep(Duration::from_millis(1500));
            if self.cpu_time()? - before < Duration::from_millis(15) {
                return Ok(());
            }
        }
    }
}
