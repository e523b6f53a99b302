//! Moves a third of the slots between two nodes of a cluster, under clients that follow MOVED.

use std::io;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::{scope, sleep};
use std::time::{Duration, Instant};

use crate::client::{Client, PATIENCE};

const MOVED_SLOTS: u16 = 16384 / 3;
const CLIENTS: u32 = 4;
/// The load runs for this long before the move, and after it while the source deletes its keys.
const MARGIN: Duration = Duration::from_secs(2);

/// Prints the seconds that the move has taken, the longest wait in milliseconds, and how many commands
/// were answered each second. The source has all slots, and `span` keys.
pub fn run([source, target, rate, span]: [usize; 4]) -> io::Result<()> {
    let ports = [source as u16, target as u16];
    let (is_over, began) = (AtomicBool::new(false), Instant::now());
    let period = Duration::from_secs(CLIENTS.into()) / rate as u32;
    let (moved, loads) = scope(|scope| {
        let start = |_| scope.spawn(|| load(ports, period, span, &is_over));
        let clients: Vec<_> = (0..CLIENTS).map(start).collect();
        sleep(MARGIN);
        let moved = move_slots(ports[1]);
        sleep(MARGIN);
        is_over.store(true, Relaxed);
        let loads = clients.into_iter().map(|client| client.join().expect("it does not panic"));
        (moved, loads.collect::<io::Result<Vec<_>>>())
    });
    let (waits, commands): (Vec<Duration>, Vec<usize>) = loads?.into_iter().unzip();
    let longest = waits.into_iter().max().unwrap_or_default().as_secs_f64() * 1000.0;
    let answered = commands.iter().sum::<usize>() as f64 / began.elapsed().as_secs_f64();
    println!("{} {longest} {answered}", moved?.as_secs_f64());
    Ok(())
}

/// The move has ended when the target serves the slots.
fn move_slots(target: u16) -> io::Result<Duration> {
    let mut client = Client::connect(target)?;
    let began = Instant::now();
    client.call(&format!("CLUSTER MIGRATION IMPORT 0 {}", MOVED_SLOTS - 1))?;
    // The slot of this key is 3300.
    while client.call("EXISTS b").is_err() {
        if began.elapsed() > PATIENCE {
            return Err(io::Error::other("the slots have not arrived"));
        }
        sleep(Duration::from_millis(2));
    }
    Ok(began.elapsed())
}

/// Sends GETs and SETs by turns. Returns the longest wait, redirections included, and how many it sent.
fn load(
    ports: [u16; 2],
    period: Duration,
    span: usize,
    is_over: &AtomicBool,
) -> io::Result<(Duration, usize)> {
    let mut nodes = [Client::connect(ports[0])?, Client::connect(ports[1])?];
    let (mut owner, mut longest, mut sent) = (0, Duration::ZERO, 0);
    let (mut due, value) = (Instant::now(), "w".repeat(100));
    while !is_over.load(Relaxed) {
        due += period;
        sleep(due.saturating_duration_since(Instant::now()));
        let key = format!("key:{:08}", fastrand::usize(..span));
        let command =
            if sent % 2 == 0 { format!("GET {key}") } else { format!("SET {key} {value}") };
        let (moves, began) = (store::slot_of(key.as_bytes()) < MOVED_SLOTS, Instant::now());
        loop {
            match nodes[if moves { owner } else { 0 }].call(&command) {
                Ok(reply) if reply.starts_with("$-1") => {
                    return Err(io::Error::other("a key is lost"));
                }
                Ok(_) => break,
                Err(error) if moves && error.to_string().starts_with("-MOVED") => owner = 1 - owner,
                Err(error) => return Err(error),
            }
        }
        longest = longest.max(began.elapsed());
        sent += 1;
    }
    Ok((longest, sent))
}
