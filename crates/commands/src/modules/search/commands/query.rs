//! FT.SEARCH, and the smaller commands that read an index's documents.

use std::sync::Arc;
use std::time::Instant;

use engine::prelude::*;
use resp::Reply;
use search::{Coverage, Document, Hit, Hits, Query, Reach, Search, Shown, Tags, Value};
use search::{decode_tags, encode_tags, print_digits, tag_field};

use super::shards::{self, Asker, Question, Wish};
use super::{readable, replies, with_index};
use crate::modules::search::service::{Listed, Service, Session, settings, show_document};
use crate::modules::search::{command, family};

/// A page that has lost hits to concurrent writes is asked for again up to this often.
const RETRIES: usize = 2;

pub(super) static FAMILY: Family<Service> = family(&[
    command("ft.search", -3, READONLY, search).locks(token_if_nested).doc(
        "1.0.0",
        "index query [option...]",
        "Gives the documents that match a query.",
    ),
    command("ft.explain", -3, READONLY, explain).doc(
        "1.0.0",
        "index query [DIALECT dialect:integer]",
        "Shows how a query is understood.",
    ),
    command("ft.explaincli", -3, READONLY, explain_in_lines).doc(
        "1.0.0",
        "index query [DIALECT dialect:integer]",
        "Shows how a query is understood, as a list of lines.",
    ),
    Command::new("ft.profile", -5, READONLY, |_, _| {
        Err(Error::of(search::Error::lacking("FT.PROFILE")))
    })
    .doc(
        "2.2.0",
        "index <SEARCH|AGGREGATE> [LIMITED] QUERY query",
        "Is refused: Russet does not profile queries.",
    ),
    command("ft.tagvals", -3, READONLY, tags).locks(token_if_nested).acl(acl::DANGEROUS).doc(
        "1.0.0",
        "index field",
        "Gives the tags that the documents have in a field.",
    ),
    command("ft.get", 3, READONLY, get).keys(Keys::at(2, RO | ACCESS)).doc(
        "1.0.0",
        "index key",
        "Gives the fields of a key that an index covers.",
    ),
    command("ft.mget", -3, READONLY, get_many).keys(Keys::at(2, RO | ACCESS).through(-1)).doc(
        "1.0.0",
        "index key...",
        "Gives the fields of keys that an index covers.",
    ),
]);

fn search(service: &Arc<Service>, ctx: &mut Context, args: Args) -> Result {
    match shards::asker(ctx, &args)? {
        (Asker::Client, _) => search_here(service, ctx, args),
        (Asker::ClientOfCluster, _) => search_shards(service, ctx, args),
        (Asker::Node(wish), words) => {
            let share = with_index(service, ctx, args, |ctx, listed| {
                let schema = listed.schema();
                let request = Search::parse(&words[2..], schema, settings(ctx.config))?;
                let session = &mut Session::for_query(service, ctx, listed, &request.query);
                match &wish {
                    Wish::Statistics => statistics(&request.query, listed, session),
                    Wish::Share(whole) => {
                        Ok(run(&request, listed, Reach::Share(whole.as_ref()), session)?
                            .map(|it| it.encode()))
                    }
                }
            })?;
            ctx.reply.bulk(share);
            Ok(())
        }
    }
}

/// A shard's part of what a query's scores need. `None` if the index is gone.
pub(super) fn statistics(
    query: &Query,
    listed: &Listed,
    session: &mut Session,
) -> search::Result<Option<Vec<u8>>> {
    let snapshot = session.snapshot(listed, Some(query.coverage(listed.schema())))?;
    snapshot.map(|it| Ok(query.statistics(listed.schema(), it, session)?.encode())).transpose()
}

/// `None` if the index is gone.
fn run(
    request: &Search,
    listed: &Listed,
    reach: Reach,
    session: &mut Session,
) -> search::Result<Option<Hits>> {
    let (schema, mut retries) = (listed.schema(), 0);
    loop {
        let started = Instant::now();
        let Some(snapshot) = session.snapshot(listed, Some(request.coverage(schema)))? else {
            return Ok(None);
        };
        let hits = request.run(schema, snapshot, reach, session)?;
        if !(hits.has_gaps && retries < RETRIES && session.has_time_for_another_try(started)) {
            return Ok(Some(hits));
        }
        retries += 1;
    }
}

fn search_here(service: &Service, ctx: &mut Context, args: Args) -> Result {
    let (shown, hits) = with_index(service, ctx, args, |ctx, listed| {
        let request = Search::parse(&args[2..], listed.schema(), settings(ctx.config))?;
        let session = &mut Session::for_query(service, ctx, listed, &request.query);
        Ok(run(&request, listed, Reach::Page, session)?.map(|hits| (request.shown, hits)))
    })?;
    write_hits(ctx.reply, shown, &hits);
    Ok(())
}

fn search_shards(service: &Service, ctx: &mut Context, args: Args) -> Result {
    let listed = readable(service, ctx, args)?;
    let request =
        Search::parse(&args[2..], listed.schema(), settings(ctx.config)).map_err(Error::of)?;
    let question = Question::of_query(&args, &request.query, request.needs_statistics());
    ctx.gather(move |shards, reply| {
        write_hits(
            reply,
            request.shown,
            &request.merge(question.ask_and_read(shards, Hits::decode)?),
        );
        Ok(())
    })
}

fn write_hits(reply: &mut Reply, shown: Shown, hits: &Hits) {
    expect_work(10 * hits.hits.len());
    let parts = [shown.score, shown.payload, shown.sort_key, shown.fields];
    let width = 1 + parts.into_iter().filter(|&is_shown| is_shown).count();
    if !reply.is_resp3() {
        reply.array(1 + width * hits.hits.len());
        reply.count(hits.total as usize);
        return hits.hits.iter().for_each(|hit| write_hit(reply, shown, hit));
    }
    replies::results(reply, hits.total, hits.is_cut_short, |reply| {
        reply.array(hits.hits.len());
        for hit in &hits.hits {
            reply.map(width + 1);
            write_hit(reply, shown, hit);
            replies::end_result(reply);
        }
    });
}

fn write_hit(reply: &mut Reply, shown: Shown, hit: &Hit) {
    // RESP3 names each part.
    fn part<'a>(reply: &'a mut Reply, name: &str) -> &'a mut Reply {
        if reply.is_resp3() {
            reply.status(name);
        }
        reply
    }
    part(reply, "id").bulk(&hit.key);
    if shown.score {
        part(reply, "score").double(hit.score);
    }
    if shown.payload {
        replies::value(part(reply, "payload"), &hit.payload);
    }
    if shown.sort_key {
        part(reply, "sortkey").bulk_or_null(match &hit.sort_key {
            Value::Number(number) => Some(format!("#{}", print_digits(*number, 17)).into_bytes()),
            other => other.text().map(|text| [b"$", &text[..]].concat()),
        });
    }
    if shown.fields {
        replies::fields(part(reply, "extra_attributes"), &hit.fields);
    }
}

fn explanation(service: &Service, ctx: &mut Context, args: Args) -> Result<Vec<String>> {
    let (listed, settings) = (readable(service, ctx, args)?, settings(ctx.config));
    let (words, schema) = (&args[2..], listed.schema());
    // The words after the query may be those of either command.
    let query =
        Search::parse(words, schema, settings).map(|request| request.query).or_else(|error| {
            search::Aggregate::parse(words, schema, settings)
                .map(|request| request.query)
                .or(Err(error))
        });
    Ok(query.map_err(Error::of)?.explain(schema))
}

fn explain(service: &Arc<Service>, ctx: &mut Context, args: Args) -> Result {
    let lines = explanation(service, ctx, args)?;
    ctx.reply.bulk(lines.join("\n") + "\n");
    Ok(())
}

fn explain_in_lines(service: &Arc<Service>, ctx: &mut Context, args: Args) -> Result {
    let lines = explanation(service, ctx, args)?;
    ctx.reply.array(lines.len() + 1);
    lines.iter().map(String::as_str).chain([""]).for_each(|line| ctx.reply.status(line));
    Ok(())
}

fn tags(service: &Arc<Service>, ctx: &mut Context, args: Args) -> Result {
    let (asker, &[_, _, name]) = shards::asker(ctx, &args)? else { return Err(ctx.wrong_arity()) };
    if let Asker::ClientOfCluster = asker {
        tag_field(readable(service, ctx, args)?.schema(), name).map_err(Error::of)?;
        let question = Question::new(&args);
        return ctx.gather(move |shards, reply| {
            write_tags(
                reply,
                &question.ask_and_read(shards, decode_tags)?.into_iter().flatten().collect(),
            );
            Ok(())
        });
    }
    let tags = with_index(service, ctx, args, |ctx, listed| {
        let (field, session) =
            (tag_field(listed.schema(), name)?, &mut Session::new(service, ctx, None));
        let snapshot =
            session.snapshot(listed, Some(Coverage { fields: field + 1, synonyms: false }))?;
        snapshot.map(|snapshot| snapshot.tags(field, session)).transpose()
    })?;
    match asker {
        Asker::Node(_) => ctx.reply.bulk(encode_tags(&tags)),
        _ => write_tags(ctx.reply, &tags),
    }
    Ok(())
}

fn write_tags(reply: &mut Reply, tags: &Tags) {
    reply.set(tags.len());
    tags.iter().for_each(|tag| reply.bulk(tag));
}

fn write_document(ctx: &mut Context, listed: &Listed, key: Key) -> Result {
    let (schema, now, mut fields) = (listed.schema(), ctx.step.now(), None);
    let is_covered = ctx.step.db() == 0 && schema.covers(key.name);
    if let Some(entry) = ctx.step.find(key)?.filter(|_| is_covered) {
        show_document(entry, now, &mut |document| match document {
            Document::Hash(hash) if !schema.is_json => {
                let all = fields.insert(Vec::new());
                hash.for_each(&mut |name, value| all.extend([name.to_vec(), value.to_vec()]));
            }
            Document::Json(root) if schema.is_json => {
                fields = Some(vec![b"$".to_vec(), root.to_text()])
            }
            _ => {}
        });
    }
    match fields {
        Some(fields) => ctx.reply.bulks(fields),
        None => ctx.reply.null(),
    }
    Ok(())
}

fn get(service: &Arc<Service>, ctx: &mut Context, args: Args) -> Result {
    write_document(ctx, &*service.find(args[1])?, args.key(2))
}

fn get_many(service: &Arc<Service>, ctx: &mut Context, args: Args) -> Result {
    let listed = service.find(args[1])?;
    ctx.reply.array(args.len() - 2);
    args.keys(2..args.len()).try_for_each(|key| write_document(ctx, &listed, key))
}
