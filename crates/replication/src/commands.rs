//! The commands of replication.

use std::sync::Arc;
use std::time::{Duration, Instant};

use cluster::Id;
use engine::prelude::*;
use engine::{Freshness, ReplicaHandshake};
use stats::Stat;

use super::handover::Request;
use super::replicas::{Phase, Replica, Start};
use super::shard::Member;
use super::{Replication, info, wait};

const SYNCS: u32 = ADMIN | NO_SCRIPT | NO_ASYNC_LOADING | NO_MULTI;
const LONGEST_HOST: usize = 255;

pub static FAMILY: Family<Replication> = Family {
    group: "server",
    category: 0,
    commands: &[
        replicaof_as("replicaof", "5.0.0"),
        replicaof_as("slaveof", "1.0.0"),
        Command::with_state("role", 1, ANY_STATE | FAST, info::role)
            .acl(acl::ADMIN | acl::DANGEROUS)
            .doc(
                "2.8.12",
                "",
                "Tells whether this is a primary or a replica, and how far its links are.",
            ),
        Command::new("replconf", -1, ADMIN | ANY_STATE | ALLOW_BUSY, replconf)
            .traits(Traits::ASKS_FOR_ACK)
            .doc(
                "3.0.0",
                "[(option value)...]",
                "Tells a primary about the replica that is connecting.",
            ),
        Command::with_state("psync", -3, SYNCS, psync).locks_all_writers().doc(
            "2.8.0",
            "replicationid offset:integer [FAILOVER]",
            "Asks for the replication stream from an offset on.",
        ),
        Command::with_state("sync", 1, SYNCS, sync).doc(
            "1.0.0",
            "",
            "Asks for a snapshot and the replication stream after it.",
        ),
        Command::with_state("failover", -1, ADMIN | NO_SCRIPT | STALE, failover)
            .locks_all_writers()
            .doc(
                "6.2.0",
                "[TO host port:integer [FORCE]] [ABORT] [TIMEOUT milliseconds:integer]",
                "Swaps roles with a replica once that has every write.",
            ),
    ],
};

pub static WAITING: Family<Replication> = Family {
    group: "generic",
    category: acl::CONNECTION,
    commands: &[
        Command::with_state("wait", 3, BLOCKING, wait::wait)
            .tips("request_policy:all_shards response_policy:agg_min")
            .doc(
                "3.0.0",
                "numreplicas:integer timeout:integer",
                "Waits until replicas have this connection's writes.",
            ),
        Command::with_state("waitaof", 4, BLOCKING, wait::waitaof)
            .tips("request_policy:all_shards response_policy:agg_min")
            .doc(
                "7.2.0",
                "numlocal:integer numreplicas:integer timeout:integer",
                "Waits until this connection's writes are synced to the append-only file.",
            ),
    ],
};

/// It works without data too, or a replica whose full sync has failed could not be sent elsewhere.
const fn replicaof_as(name: &'static str, since: &'static str) -> Command<Replication> {
    Command::with_state(name, 3, ADMIN | ANY_STATE, replicaof).locks_all_writers().doc(
        since,
        "host port",
        "Makes this server a replica of another, or with NO ONE a primary.",
    )
}

/// A name that can stand in INFO, the log and the configuration file.
fn host(word: &[u8]) -> Result<String> {
    let is_plain = |byte: &u8| byte.is_ascii_graphic() && !b",\"'\\".contains(byte);
    if word.is_empty() || word.len() > LONGEST_HOST || !word.iter().all(is_plain) {
        return Err(Error::message(format!("'{}' is not a host name or an address", quoted(word))));
    }
    Ok(String::from_utf8_lossy(word).into_owned())
}

fn port(word: &[u8]) -> Result<u16> {
    integer_within(word, 0..=u16::MAX.into()).map(|port| port as u16)
}

fn replicaof(replication: &Arc<Replication>, ctx: &mut Context, args: Args) -> Result {
    let engine = ctx.engine;
    ctx.check_standalone("REPLICAOF")?;
    if replication.host.is_starting() {
        return Err(Error::coded("LOADING Redis is loading the dataset in memory"));
    }
    if replication.state.lock().failover.is_some() {
        return Err(Error::message("REPLICAOF not allowed while failing over."));
    }
    if args[1].eq_ignore_ascii_case(b"no") && args[2].eq_ignore_ascii_case(b"one") {
        replication.lead(engine, ctx.step)?;
    } else {
        let port = port(args[2]).map_err(|_| Error::message("Invalid master port"))?;
        let host = host(args[1])?;
        let primary = engine.config().replicaof.clone();
        if primary.is_some_and(|it| it.0.eq_ignore_ascii_case(&host) && it.1 == port) {
            ctx.reply.status("OK Already connected to specified master");
            return Ok(());
        }
        replication.follow(engine, ctx.step, host, port)?;
    }
    ctx.reply.ok();
    Ok(())
}

fn replconf(ctx: &mut Context, args: Args) -> Result {
    if args.len().is_multiple_of(2) {
        return Err(Error::Syntax);
    }
    let handshake = ctx.client.replica_handshake.get_or_insert_default();
    let answers = args[1..].chunks(2).try_fold(true, |answers, pair| {
        Ok::<_, Error>(answers & note_option(handshake, pair[0], pair[1])?)
    });
    if handshake.member.is_some() {
        ctx.check_cluster()?;
    }
    // A transaction's reply must have an element for each command.
    if answers? || !ctx.can_block() {
        ctx.reply.ok();
    }
    Ok(())
}

/// Says whether the option is one that gets a reply.
fn note_option(handshake: &mut ReplicaHandshake, option: &[u8], value: &[u8]) -> Result<bool> {
    match Keyword::new(option).bytes() {
        b"LISTENING-PORT" => handshake.port = port(value)?,
        b"IP-ADDRESS" => handshake.host = Some(host(value)?),
        b"CAPA" => {
            handshake.takes_marks |= value.eq_ignore_ascii_case(b"eof");
            handshake.takes_new_ids |= value.eq_ignore_ascii_case(b"psync2");
            handshake.is_russet |= value.eq_ignore_ascii_case(b"russet");
        }
        b"VERSION" => {
            let major = value.split(|&byte| byte == b'.').next().and_then(store::parse_integer);
            handshake.reads_valkey_9 = major >= Some(9);
        }
        b"RDB-ONLY" => handshake.only_snapshot = integer_within(value, 0..=1)? == 1,
        b"RDB-FILTER-ONLY" => {
            let mut kinds = value.split(|&byte| byte == b' ').filter(|kind| !kind.is_empty());
            if let Some(kind) = kinds.clone().find(|it| !it.eq_ignore_ascii_case(b"functions")) {
                return Err(Error::message(format!(
                    "Unsupported rdb-filter-only option: {}",
                    quoted(kind)
                )));
            }
            handshake.filter = Some(kinds.next().is_some());
        }
        b"CLUSTER-MEMBER" => {
            parse_member(value)?;
            handshake.member = Some(value.into());
        }
        // These only offer something.
        b"RDB-NO-COMPRESS" | b"RDB-NO-CHECKSUM" => {}
        b"ACK" | b"FACK" | b"GETACK" => return Ok(false),
        _ => {
            return Err(Error::message(format!(
                "Unrecognized REPLCONF option: {}",
                quoted(option)
            )));
        }
    }
    Ok(true)
}

/// From `node:boot:primary`: who a replica is, and the primary that it wants.
fn parse_member(word: &[u8]) -> Result<(Member, Id)> {
    let parts: Vec<_> = word.split(|&byte| byte == b':').collect();
    let [node, boot, primary] = parts[..] else { return Err(Error::Syntax) };
    let (node, primary) = Id::parse(node).zip(Id::parse(primary)).ok_or(Error::Syntax)?;
    Ok(((node, integer_within(boot, 0..=i64::MAX)? as u64), primary))
}

fn sync(replication: &Arc<Replication>, ctx: &mut Context, _: Args) -> Result {
    add_replica(replication, ctx, None)
}

fn psync(replication: &Arc<Replication>, ctx: &mut Context, args: Args) -> Result {
    let next = args.integer(2)?;
    if args.get(3).is_some_and(|word| word.eq_ignore_ascii_case(b"failover")) {
        ctx.check_standalone("PSYNC FAILOVER")?;
        let engine = ctx.engine;
        let state = replication.state.lock();
        if state.upstream.is_none() {
            return Err(Error::message("PSYNC FAILOVER can't be sent to a master."));
        }
        if !args[1].eq_ignore_ascii_case(state.history.now.id.as_bytes()) {
            return Err(Error::message("PSYNC FAILOVER replid must match my replid."));
        }
        drop(state);
        replication.lead(engine, ctx.step)?;
    }
    add_replica(replication, ctx, Some((args[1], next)))
}

/// `wanted` is a stream's id, and the number of the first byte that the replica lacks.
fn add_replica(
    replication: &Arc<Replication>,
    ctx: &mut Context,
    wanted: Option<(&[u8], i64)>,
) -> Result {
    let handshake = *ctx.client.replica_handshake.take().unwrap_or_default();
    let member = handshake.member.as_deref().map(parse_member).transpose()?;
    let mut state = replication.current(ctx.engine);
    if state.failover.is_some() {
        return Err(Error::coded("NOMASTERLINK Can't SYNC while failing over"));
    }
    if state.upstream.as_ref().is_some_and(|it| it.freshness() == Freshness::Stale) {
        return Err(Error::coded("NOMASTERLINK Can't SYNC while not connected with my master"));
    }
    if handshake.filter.is_some() && !handshake.only_snapshot {
        return Err(Error::message("Filtered replica requires RDB-ONLY"));
    }
    let resumed = wanted.and_then(|(id, next)| {
        let offset = u64::try_from(next).ok()?.checked_sub(1)?;
        (state.history.resumes(id, offset) && !handshake.only_snapshot).then_some(offset)
    });
    if let Some((member, primary)) = member {
        state.shard.admit(member, primary)?;
        resumed.map_or_else(|| state.shard.allow_full_sync(member), |_| Ok(()))?;
    }
    let handshake = ReplicaHandshake { is_mute: wanted.is_none(), ..handshake };
    let mut replica =
        Replica::new(Arc::clone(&ctx.client.handle), handshake, member.map(|(member, _)| member));
    if resumed.is_some() {
        replica.phase = Phase::Online;
        replica.cursor = resumed;
        replica.acked = resumed;
        replica.start = Some(Start::Resumed(state.history.now.id.clone()));
    }
    let (kind, stat) =
        if resumed.is_some() { ("partial", Stat::PartialSyncs) } else { ("full", Stat::FullSyncs) };
    tracing::info!("Replica {} gets a {kind} sync", replica.name());
    let is_refused = resumed.is_none() && wanted.is_some_and(|(id, _)| id != b"?");
    ctx.counters().add(stat, 1);
    ctx.counters().add(Stat::RefusedPartialSyncs, usize::from(is_refused));
    state.replicas.insert(ctx.client.handle.id, replica);
    drop(state);
    ctx.become_replica();
    replication.persistence.look_for_work();
    Ok(())
}

fn failover(replication: &Arc<Replication>, ctx: &mut Context, args: Args) -> Result {
    ctx.check_standalone("FAILOVER")?;
    let engine = ctx.engine;
    let mut options = args.options(1);
    let mut request = Request::default();
    while let Some(keyword) = options.keyword() {
        match keyword.bytes() {
            b"ABORT" if args.len() == 2 => {
                if !replication.abort_failover(engine, ctx.step, "a client has asked for that") {
                    return Err(Error::message("No failover in progress."));
                }
                ctx.reply.ok();
                return Ok(());
            }
            b"TIMEOUT" if request.deadline.is_none() => {
                let millis = u64::try_from(options.integer()?).ok().filter(|&millis| millis > 0);
                let millis =
                    millis.ok_or(Error::message("FAILOVER timeout must be greater than 0"))?;
                request.deadline = Instant::now().checked_add(Duration::from_millis(millis));
            }
            b"TO" if request.target.is_none() => {
                let (name, number) = (options.value()?, options.value()?);
                request.target = Some((host(name)?, port(number)?));
            }
            b"FORCE" if !request.force => request.force = true,
            _ => return Err(Error::Syntax),
        }
    }
    let state = replication.state.lock();
    let target = state.replicas.values().find(|replica| request.allows(replica));
    let refusal = if state.failover.is_some() {
        "FAILOVER already in progress."
    } else if state.upstream.is_some() {
        "FAILOVER is not valid when server is a replica."
    } else if state.replicas.is_empty() {
        "FAILOVER requires connected replicas."
    } else if request.force && (request.deadline.is_none() || request.target.is_none()) {
        "FAILOVER with force option requires both a timeout and target HOST and IP."
    } else if request.target.is_some() && target.is_none() {
        "FAILOVER target HOST and PORT is not a replica."
    } else if request.target.is_some() && !target.is_some_and(Replica::is_online) {
        "FAILOVER target replica is not online."
    } else {
        replication.start_failover(engine, state, request)?;
        ctx.reply.ok();
        return Ok(());
    };
    Err(Error::message(refusal))
}
