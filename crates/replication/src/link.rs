//! The thread that keeps a replica connected to its primary, and runs what that sends.

use std::os::fd::AsRawFd;
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{io, thread};

use engine::{Applier, Engine, Halt, Origin, Step};

use super::receive::receive;
use super::retry::{Failure, Rests};
use super::role::Stage;
use super::synced::Synced;
use super::wire::{SHORT_TICK, TICK, Tie, Wire};
use super::{Replication, is_id};

const ACKNOWLEDGE_EVERY: Duration = Duration::from_secs(1);
/// The most that one command or transaction may take.
const MAX_STEP: usize = 8 << 30;

pub fn spawn(replication: Arc<Replication>, engine: Arc<Engine>, ticket: u64) -> io::Result<()> {
    let work = move || {
        replication.host.wait_until_started();
        let tie = Tie { replication: &replication, engine: &engine, ticket };
        let mut link = Link {
            step: engine.background_step(),
            tie,
            replication: &replication,
            rests: Rests::default(),
            up_since: None,
            needs_full_sync: false,
            may_delay: false,
        };
        _ = link.run();
    };
    keyspace::threads::spawn("link", work).map(drop)
}

struct Link<'a> {
    step: Step,
    tie: Tie<'a>,
    replication: &'a Replication,
    rests: Rests,
    up_since: Option<Instant>,
    /// The stream goes on with a command that cannot be run, or the data differs from the primary's.
    needs_full_sync: bool,
    /// It has had this primary's data, and has not delayed a full sync since.
    may_delay: bool,
}

impl Link<'_> {
    /// Ends only when the link is no longer wanted.
    fn run(&mut self) -> io::Result<()> {
        // The transaction that has made this server a replica ends first.
        self.step.with_everything(|_| ());
        loop {
            let Err(failure) = self.connect_and_follow();
            self.note_failure(&failure)?;
            let uptime = self.up_since.take().map_or(Duration::ZERO, |since| since.elapsed());
            let rest = self.rests.after(&failure, uptime);
            let failed = Instant::now();
            while let Some(left) = rest.checked_sub(failed.elapsed()) {
                thread::sleep(left.min(TICK));
                self.tie.check()?;
            }
        }
    }

    fn note_failure(&mut self, failure: &Failure) -> io::Result<()> {
        let (text, tie) = (failure.to_string(), self.tie);
        let is_news = tie.with(|upstream| {
            upstream.close();
            if std::mem::replace(&mut upstream.stage, Stage::Connect) == Stage::Connected {
                upstream.down_since = Some(Instant::now());
            }
            upstream.unapplied = 0;
            upstream.is_delaying = matches!(failure, Failure::Delayed);
            upstream.error.replace(text.clone()).as_ref() != Some(&text)
        })?;
        if is_news {
            tracing::warn!("The link to the primary is down: {text}");
        }
        self.update_restrictions();
        if self.is_asking_to_take_over() {
            self.step.alone(|step| {
                tie.check().map(|()| self.replication.abort_failover(tie.engine, step, &text))
            })?;
        }
        Ok(())
    }

    fn update_restrictions(&self) {
        self.replication.update_restrictions(self.tie.engine, &self.tie.engine.config());
    }

    fn is_asking_to_take_over(&self) -> bool {
        self.replication.state.lock().failover.as_ref().is_some_and(|it| it.is_asking)
    }

    fn enter(&self, stage: Stage) -> io::Result<()> {
        self.tie.with(|upstream| {
            upstream.stage = stage;
            upstream.is_delaying = false;
        })
    }

    fn connect_and_follow(&mut self) -> Result<std::convert::Infallible, Failure> {
        self.enter(Stage::Connecting)?;
        let mut wire = Wire::open(self.tie)?;
        self.enter(Stage::Handshake)?;
        self.introduce(&mut wire)?;
        self.synchronize(&mut wire)?;
        self.follow(&mut wire)
    }

    fn introduce(&self, wire: &mut Wire) -> Result<(), Failure> {
        let config = self.tie.engine.config();
        // A TLS handshake is part of the first write, and may take longer than a tick.
        wire.send(&[b"PING"])?;
        wire.stream.socket().set_read_timeout(Some(TICK))?;
        let pong = wire.answer()?;
        if !["+", "-NOAUTH", "-NOPERM"].iter().any(|start| pong.starts_with(start)) {
            return Err(Failure::answer("PING", &pong));
        }
        if !config.masterauth.is_empty() {
            let mut words = vec![&b"AUTH"[..], &config.masteruser, &config.masterauth];
            words.retain(|word| !word.is_empty());
            let answer = wire.call(&words)?;
            if !answer.starts_with('+') {
                return Err(Failure::answer("AUTH", &answer));
            }
        }
        // Another server may have taken the primary's address.
        if let Some(member) = self.replication.introduction() {
            let answer = wire.call(&[b"REPLCONF", b"cluster-member", member.as_bytes()])?;
            if !answer.starts_with('+') {
                return Err(Failure::answer("REPLCONF cluster-member", &answer));
            }
        }
        let port = match config.replica_announce_port {
            0 if config.tls_replication && config.tls_port > 0 => config.tls_port,
            0 => config.port,
            announced => announced,
        };
        let port = port.to_string();
        let mut options = vec![vec![&b"listening-port"[..], port.as_bytes()]];
        if !config.replica_announce_ip.is_empty() {
            options.push(vec![b"ip-address", &config.replica_announce_ip]);
        }
        options.push(vec![b"capa", b"eof", b"capa", b"psync2", b"capa", b"russet"]);
        // Valkey sends fields' deadlines only to a replica that reads its own format.
        options.push(vec![b"version", b"9.0.0"]);
        // A primary that does not know an option works all the same.
        options
            .iter()
            .try_for_each(|option| wire.send(&[&[&b"REPLCONF"[..]], &option[..]].concat()))?;
        Ok(options.iter().try_for_each(|_| wire.answer().map(drop))?)
    }

    /// Asks for the rest of the stream, and takes a snapshot if that is what it gets.
    fn synchronize(&mut self, wire: &mut Wire) -> Result<(), Failure> {
        let state = self.replication.current(self.tie.engine);
        let (id, next) = match (&state.history.backlog, &state.history.now) {
            (Some(_), now) if !self.needs_full_sync => {
                (now.id.clone(), (now.offset + 1).to_string())
            }
            _ => ("?".into(), "-1".into()),
        };
        drop(state);
        let words: [&[u8]; _] = [b"PSYNC", id.as_bytes(), next.as_bytes(), b"FAILOVER"];
        let answer = wire.call(&words[..3 + usize::from(self.is_asking_to_take_over())])?;
        let words: Vec<_> = answer.split(' ').collect();
        let snapshot = match words[..] {
            ["+CONTINUE"] => None,
            ["+CONTINUE", id] if is_id(id) => None,
            ["+FULLRESYNC", id, offset, ..]
                if is_id(id)
                    && let Ok(offset @ 0..) = offset.parse::<i64>() =>
            {
                Some((id.to_owned(), offset as u64))
            }
            _ => return Err(Failure::answer("PSYNC", &answer)),
        };
        let has_other_history = snapshot.as_ref().is_some_and(|(offered, _)| *offered != id);
        let may_have_lost_data = has_other_history && words.get(3) != Some(&"aof");
        if may_have_lost_data && std::mem::take(&mut self.may_delay) && self.is_watched() {
            return Err(Failure::Delayed);
        }

        let mut state = self.replication.state.lock();
        if state.upstream.as_ref().is_some_and(|it| it.ticket == self.tie.ticket) {
            state.failover = None;
            if let ["+CONTINUE", new] = words[..]
                && new != id
            {
                state.history.rename(new.to_owned());
                state.drop_replicas();
            }
        }
        drop(state);
        self.update_restrictions();
        if let Some((id, offset)) = snapshot {
            tracing::info!("Full sync from the primary, at {id}:{offset}");
            self.enter(Stage::Sync)?;
            let began = Instant::now();
            let received = receive(&mut self.step, wire, id, offset);
            self.rests.sync_time = began.elapsed();
            received?;
            self.needs_full_sync = false;
            tracing::info!("The full sync has finished");
        } else {
            tracing::info!("The primary has accepted a partial resync");
        }
        Ok(())
    }

    /// Whether a sentinel is connected that promotes a replica whose primary has lost data.
    fn is_watched(&self) -> bool {
        self.tie.engine.has_client_named(sentinel::is_own_client_name)
    }

    /// Gives up the stream, for a full sync.
    fn start_over(&mut self, reason: String) -> Failure {
        self.needs_full_sync = true;
        self.may_delay = false;
        Failure::Data(reason)
    }

    fn follow(&mut self, wire: &mut Wire) -> Result<std::convert::Infallible, Failure> {
        let (engine, socket) = (self.tie.engine, wire.stream.socket());
        let origin = Origin {
            address: socket.peer_addr()?.to_string(),
            local_address: socket.local_addr()?.to_string(),
            descriptor: socket.as_raw_fd(),
            ..Origin::default()
        };
        let db = self.replication.state.lock().history.now.db;
        let mut applier = Applier::new(engine, origin, db);
        self.tie.with(|upstream| upstream.handle = Some(Arc::clone(applier.handle())))?;
        let mut synced = Synced::default();
        let mut must_acknowledge = true;
        let is_waited_for = self.replication.has_strong_primary();
        let aof = &self.replication.persistence.aof;
        wire.heard = Instant::now();
        loop {
            let (used, halt) = if aof.has_room_for_stream(engine, &mut self.step) {
                applier.run(wire.buffered(), &mut |bytes, db| self.relay(bytes, db))
            } else {
                (0, Halt::Paused)
            };
            wire.consume(used);
            let offset = self.after_run(wire.buffered().len())?;
            match halt {
                Halt::Refused(reason) => {
                    return Err(
                        self.start_over(format!("the primary cannot be followed: {reason}"))
                    );
                }
                Halt::Diverged(reason) => {
                    self.replication.state.lock().history.disown();
                    return Err(self.start_over(format!("a full sync is needed: {reason}")));
                }
                _ if applier.handle().is_killed() => {
                    return Err(io::Error::other("it was killed").into());
                }
                _ if wire.buffered().len() > MAX_STEP => {
                    return Err(self.start_over("the primary sends a step of over 8 GB".into()));
                }
                _ => {}
            }
            if self.up_since.is_none() {
                self.up_since = Some(Instant::now());
                self.may_delay = true;
                self.tie.with(|upstream| {
                    upstream.stage = Stage::Connected;
                    upstream.error = None;
                })?;
                self.update_restrictions();
            }

            must_acknowledge |= synced.advance(aof, engine.keyspace.aof_log.last(), offset)
                || matches!(halt, Halt::Asked)
                || is_waited_for && used > 0;
            if std::mem::take(&mut must_acknowledge) || wire.spoke.elapsed() >= ACKNOWLEDGE_EVERY {
                let on_disk = synced.offset.map_or("-1".into(), |offset| offset.to_string());
                wire.send(&[
                    b"REPLCONF",
                    b"ACK",
                    offset.to_string().as_bytes(),
                    b"FACK",
                    on_disk.as_bytes(),
                ])?;
            }
            match halt {
                Halt::Incomplete => {
                    if let Some(timeout) = synced.new_timeout() {
                        wire.stream.socket().set_read_timeout(Some(timeout))?;
                    }
                    applier.handle().activity.bytes_read.add(wire.fill()? as u64);
                }
                Halt::Paused | Halt::Killed => {
                    thread::sleep(SHORT_TICK);
                    wire.heard = Instant::now();
                }
                _ => {}
            }
        }
    }

    /// Adds a step to the stream that this server's own replicas read.
    #[inline]
    fn relay(&self, bytes: &[u8], db: u32) {
        let state = &mut *self.replication.state.lock();
        if state.upstream.as_ref().is_some_and(|it| it.ticket == self.tie.ticket) {
            state.history.append(bytes);
            state.history.now.db = db;
        }
    }

    /// Notes how much is still buffered, and passes what has been run on to this server's replicas.
    /// Returns the offset.
    fn after_run(&self, unapplied: usize) -> io::Result<u64> {
        self.tie.with(|upstream| upstream.unapplied = unapplied as u64)?;
        let backlog_size = self.tie.engine.config().repl_backlog_size;
        let mut state = self.replication.state.lock();
        state.trim(backlog_size);
        if !state.replicas.is_empty() {
            self.replication.wake_senders();
        }
        Ok(state.history.now.offset)
    }
}
