//! FT.AGGREGATE with its cursors, and FT.HYBRID.

use std::sync::Arc;
use std::time::{Duration, Instant};

use config::Config;
use engine::prelude::*;
use resp::Reply;
use search::{Aggregate, Host, Page, Pipeline, Schema, Settings, parse_integer};

use super::query::statistics;
use super::shards::{self, Asker, Merging, Question, Wish};
use super::{readable, replies, with_index};
use crate::modules::search::service::{Cursor, Listed, Service, Session, settings};
use crate::modules::search::{command, family};

/// The rows of a cursor's page, unless COUNT says otherwise.
const USUAL_PAGE: usize = 1000;

pub(super) static FAMILY: Family<Service> = family(&[
    command("ft.aggregate", -3, READONLY, aggregate).locks(token_if_nested).doc(
        "1.1.0",
        "index query [step...]",
        "Groups, sorts and transforms the documents that match a query.",
    ),
    command("ft.hybrid", -7, READONLY, hybrid).locks(token_if_nested).doc(
        "8.4.0",
        "index SEARCH query VSIM field vector [option...]",
        "Gives one ranking of the documents that a text search and a vector search find.",
    ),
    Command::container(
        "ft.cursor",
        &[
            command("ft.cursor|read", -4, READONLY, read).locks(token_if_nested).doc(
                "1.1.0",
                "index cursor:integer [COUNT count:integer]",
                "Gives the next rows of an aggregation.",
            ),
            command("ft.cursor|del", 4, READONLY, delete).doc(
                "1.1.0",
                "index cursor:integer",
                "Ends an aggregation that has rows left.",
            ),
            Command::help("ft.cursor|help", "8.8.0"),
        ],
    )
    .doc("1.1.0", "", "Reads an aggregation a page at a time."),
]);

/// Reads the words after the index.
type Grammar = fn(&[&[u8]], &Schema, Settings) -> search::Result<Aggregate>;

fn aggregate(service: &Arc<Service>, ctx: &mut Context, args: Args) -> Result {
    run(service, ctx, args, Aggregate::parse, write_page)
}

fn hybrid(service: &Arc<Service>, ctx: &mut Context, args: Args) -> Result {
    let started = Instant::now();
    let write = move |reply: &mut Reply, page: &Page, _| write_hybrid(reply, page, started);
    run(service, ctx, args, Aggregate::parse_hybrid, write)
}

/// `write` gets the first page, and the id of the cursor if there is one.
fn run(
    service: &Arc<Service>,
    ctx: &mut Context,
    args: Args,
    parse: Grammar,
    write: impl Fn(&mut Reply, &Page, Option<u64>) + Send + 'static,
) -> Result {
    let (asker, words) = shards::asker(ctx, &args)?;
    if let Asker::ClientOfCluster = asker {
        return run_on_shards(service, ctx, args, parse, write);
    }
    let outcome = with_index(service, ctx, args, |ctx, listed| {
        let (schema, config) = (listed.schema(), Arc::clone(ctx.config));
        let request = Arc::new(parse(&words[2..], schema, settings(&config))?);
        let session = &mut Session::for_query(service, ctx, listed, &request.query);
        if let Asker::Node(Wish::Statistics) = asker {
            return Ok(statistics(&request.query, listed, session)?.map(Outcome::Share));
        }
        let Some(snapshot) = session.snapshot(listed, Some(request.coverage(schema)))? else {
            return Ok(None);
        };
        let pipeline = Pipeline::new(&request, schema, snapshot, session)?;
        Ok(Some(match &asker {
            Asker::Node(Wish::Share(whole)) => {
                Outcome::Share(pipeline.share(whole.as_ref(), session)?)
            }
            _ => {
                Outcome::Page(first_page(service, listed, (&request, pipeline), &config, session)?)
            }
        }))
    })?;
    match outcome {
        Outcome::Share(share) => ctx.reply.bulk(share),
        Outcome::Page((page, id)) => write(ctx.reply, &page, id),
    }
    Ok(())
}

enum Outcome {
    /// For the node that has asked.
    Share(Vec<u8>),
    Page((Page, Option<u64>)),
}

fn run_on_shards(
    service: &Arc<Service>,
    ctx: &mut Context,
    args: Args,
    parse: Grammar,
    write: impl Fn(&mut Reply, &Page, Option<u64>) + Send + 'static,
) -> Result {
    let (listed, config) = (readable(service, ctx, args)?, Arc::clone(ctx.config));
    let request = parse(&args[2..], listed.schema(), settings(&config)).map_err(Error::of)?;
    let question = Question::of_query(&args, &request.query, request.needs_statistics());
    let (service, request) = (Arc::clone(service), Arc::new(request));
    ctx.gather(move |shards, reply| {
        let shares = question.ask(shards)?;
        let host = &mut Merging::within(request.query.timeout().unwrap_or(config.search_timeout));
        let pipeline = Pipeline::merge(&request, listed.schema(), shares.iter().map(Vec::as_slice));
        let page =
            pipeline.and_then(|it| first_page(&service, &listed, (&request, it), &config, host));
        page.map(|(page, id)| write(reply, &page, id)).map_err(Error::of)
    })
}

/// All rows, or with WITHCURSOR the first and the cursor's id.
fn first_page(
    service: &Service,
    listed: &Arc<Listed>,
    (request, mut pipeline): (&Aggregate, Pipeline),
    config: &Config,
    host: &mut dyn Host,
) -> search::Result<(Page, Option<u64>)> {
    let Some(options) = request.cursor else {
        return Ok((pipeline.next_page(usize::MAX, host)?, None));
    };
    let most = config.search_index_cursor_limit;
    let id = service.cursors.open(listed, most).ok_or_else(|| {
        search::Error::limit(format_args!(
            "INDEX_CURSOR_LIMIT of {most} has been reached for an index"
        ))
    })?;
    let idle = options.idle_millis.filter(|&millis| millis > 0).unwrap_or(u64::MAX);
    let cursor = Cursor {
        pipeline,
        count: options.count.filter(|&count| count > 0).unwrap_or(USUAL_PAGE),
        timeout: request.query.timeout(),
        idle: Duration::from_millis(idle.min(config.search_cursor_max_idle)),
    };
    read_page(service, listed, id, Box::new(cursor), host).map(|(page, id)| (page, Some(id)))
}

/// The next page of a cursor that has been taken, and its id, or 0 if that was the last.
fn read_page(
    service: &Service,
    listed: &Listed,
    id: u64,
    mut cursor: Box<Cursor>,
    host: &mut dyn Host,
) -> search::Result<(Page, u64)> {
    let page = cursor.pipeline.next_page(cursor.count, host);
    if page.as_ref().is_ok_and(|page| !page.is_last) {
        service.cursors.put(id, cursor);
        return Ok((page?, id));
    }
    service.cursors.close(id, listed);
    Ok((page?, 0))
}

fn write_page(reply: &mut Reply, page: &Page, cursor: Option<u64>) {
    expect_work(10 * page.rows.len());
    if cursor.is_some() {
        reply.array(2);
    }
    if reply.is_resp3() {
        replies::results(reply, page.total, page.is_cut_short, |reply| {
            reply.array(page.rows.len());
            for row in &page.rows {
                reply.map(2);
                reply.status("extra_attributes");
                replies::fields(reply, row);
                replies::end_result(reply);
            }
        });
    } else {
        reply.array(1 + page.rows.len());
        reply.count(page.total as usize);
        page.rows.iter().for_each(|row| replies::fields(reply, row));
    }
    if let Some(id) = cursor {
        reply.integer(id as i64);
    }
}

fn write_hybrid(reply: &mut Reply, page: &Page, started: Instant) {
    expect_work(10 * page.rows.len());
    reply.map(4);
    reply.status("total_results");
    reply.count(page.total as usize);
    reply.status("results");
    reply.array(page.rows.len());
    page.rows.iter().for_each(|row| replies::fields(reply, row));
    reply.status("warnings");
    replies::warnings(reply, page.is_cut_short);
    reply.status("execution_time");
    reply.double(started.elapsed().as_nanos() as f64 / 1e6);
}

/// The index and the id that a subcommand of FT.CURSOR names.
fn named_cursor(service: &Service, ctx: &Context, args: Args) -> Result<(Arc<Listed>, u64)> {
    let id = parse_integer(args[3]).ok_or(Error::coded("Bad cursor ID"))?;
    let listed = service.find(args[2])?;
    ctx.check_prefixes(&listed.schema().prefixes, false, &args)?;
    listed.touch();
    Ok((listed, id as u64))
}

fn read(service: &Arc<Service>, ctx: &mut Context, args: Args) -> Result {
    let (listed, id) = named_cursor(service, ctx, args)?;
    let count = match args[4..] {
        [] => 0,
        [option, count] if option.eq_ignore_ascii_case(b"COUNT") => {
            at_least(count, 0, "Bad value for COUNT")?
        }
        _ => return Err(Error::Syntax),
    };
    let absent = || Error::coded(format!("Cursor not found, id: {}", id as i64));
    let mut cursor = service.cursors.take(id, &listed).ok_or_else(absent)?;
    if count > 0 {
        cursor.count = count;
    }
    let timeout = cursor.timeout;
    let read = read_page(service, &listed, id, cursor, &mut Session::new(service, ctx, timeout));
    let (page, id) = read.map_err(Error::of)?;
    write_page(ctx.reply, &page, Some(id));
    Ok(())
}

fn delete(service: &Arc<Service>, ctx: &mut Context, args: Args) -> Result {
    let (listed, id) = named_cursor(service, ctx, args)?;
    if !service.cursors.close(id, &listed) {
        return Err(Error::coded("Cursor does not exist"));
    }
    ctx.reply.ok();
    Ok(())
}
