//! Synonyms, dictionaries and the checking of spelling.

use std::sync::Arc;

use engine::prelude::*;
use resp::Reply;
use search::{Correction, Coverage, Neighbours, Spellcheck};

use super::define::{Done, change, changing};
use super::shards::{self, Asker, Merging, Question};
use super::{readable, with_index};
use crate::modules::search::service::{Listed, Service, Session, settings};
use crate::modules::search::{command, family};

pub(super) static FAMILY: Family<Service> = family(&[
    changing("ft.synupdate", -4, DENY_OOM, update_synonyms).doc(
        "1.2.0",
        "index group [SKIPINITIALSCAN] term...",
        "Adds words to a group of synonyms.",
    ),
    command("ft.syndump", 2, READONLY, synonyms).doc(
        "1.2.0",
        "index",
        "Gives each word that has synonyms, with its groups.",
    ),
    changing("ft.dictadd", -3, DENY_OOM, add_words).doc(
        "1.4.0",
        "dictionary term...",
        "Adds words to a dictionary for FT.SPELLCHECK.",
    ),
    changing("ft.dictdel", -3, 0, remove_words).doc(
        "1.4.0",
        "dictionary term...",
        "Removes words from a dictionary.",
    ),
    command("ft.dictdump", 2, READONLY, dictionary).doc(
        "1.4.0",
        "dictionary",
        "Gives a dictionary's words.",
    ),
    command("ft.spellcheck", -3, READONLY, spellcheck).locks(token_if_nested).doc(
        "1.4.0",
        "index query [DISTANCE distance:integer] [option...]",
        "Suggests corrections for the words of a query that no document has.",
    ),
]);

pub(super) fn update_synonyms(service: &Arc<Service>, ctx: &mut Context, args: Args) -> Result {
    ctx.check_prefixes(&service.find(args[1])?.schema().prefixes, false, &args)?;
    change(service, ctx, args, |catalog, words| {
        let skips = words[3].eq_ignore_ascii_case(b"SKIPINITIALSCAN");
        let synonyms = &words[3 + usize::from(skips)..];
        catalog.add_synonyms(words[1], words[2], synonyms, !skips).map(|()| Done::Ok)
    })
}

fn synonyms(service: &Arc<Service>, ctx: &mut Context, args: Args) -> Result {
    let listed = readable(service, ctx, args)?;
    expect_work(listed.schema().synonyms.len());
    ctx.reply.map(listed.schema().synonyms.len());
    for (word, groups) in &*listed.schema().synonyms {
        ctx.reply.bulk(word);
        ctx.reply.bulks(groups);
    }
    Ok(())
}

pub(super) fn add_words(service: &Arc<Service>, ctx: &mut Context, args: Args) -> Result {
    change(service, ctx, args, |catalog, words| {
        catalog.add_words(words[1], &words[2..]).map(Done::Count)
    })
}

pub(super) fn remove_words(service: &Arc<Service>, ctx: &mut Context, args: Args) -> Result {
    change(service, ctx, args, |catalog, words| {
        Ok(Done::Count(catalog.remove_words(words[1], &words[2..])))
    })
}

fn dictionary(service: &Arc<Service>, ctx: &mut Context, args: Args) -> Result {
    let words = service.catalog.lock().dictionary(args[1]).cloned().unwrap_or_default();
    expect_work(words.len());
    ctx.step.note_seen_everything();
    ctx.reply.set(words.len());
    words.iter().for_each(|word| ctx.reply.bulk(word));
    Ok(())
}

fn spellcheck(service: &Arc<Service>, ctx: &mut Context, args: Args) -> Result {
    let ((asker, words), config) = (shards::asker(ctx, &args)?, Arc::clone(ctx.config));
    let parse = |listed: &Listed| {
        let dictionary = |name: &[u8]| service.catalog.lock().dictionary(name).cloned();
        Spellcheck::parse(&words[2..], listed.schema(), dictionary, settings(&config))
    };
    if let Asker::ClientOfCluster = asker {
        let request = parse(&*readable(service, ctx, args)?).map_err(Error::of)?;
        let question = Question::of_query(&args, &request.query, false);
        return ctx.gather(move |shards, reply| {
            let mut all = Neighbours::default();
            question
                .ask_and_read(shards, Neighbours::decode)?
                .into_iter()
                .for_each(|it| all.add(it));
            let corrections = request.corrections(all, &mut Merging::within(config.search_timeout));
            corrections.map(|it| write_corrections(reply, &it)).map_err(Error::of)
        });
    }
    let (request, neighbours) = with_index(service, ctx, args, |ctx, listed| {
        let (request, session) = (parse(listed)?, &mut Session::new(service, ctx, None));
        let needed = Coverage { fields: listed.schema().fields.len(), synonyms: false };
        let Some(snapshot) = session.snapshot(listed, Some(needed))? else { return Ok(None) };
        request.neighbours(&snapshot, session).map(|neighbours| Some((request, neighbours)))
    })?;
    if let Asker::Node(_) = asker {
        ctx.reply.bulk(neighbours.encode());
        return Ok(());
    }
    let corrections = request.corrections(neighbours, &mut Session::new(service, ctx, None));
    corrections.map(|it| write_corrections(ctx.reply, &it)).map_err(Error::of)
}

fn write_corrections(reply: &mut Reply, corrections: &[Correction]) {
    let is_resp3 = reply.is_resp3();
    if is_resp3 {
        reply.map(1);
        reply.status("results");
        reply.map(corrections.len());
    } else {
        reply.array(corrections.len());
    }
    for (word, suggestions) in corrections {
        if !is_resp3 {
            reply.array(3);
            reply.status("TERM");
        }
        reply.bulk(word);
        reply.array(suggestions.len());
        for (suggestion, share) in suggestions {
            reply.map(1);
            if is_resp3 {
                reply.bulk(suggestion);
                reply.double(*share);
            } else {
                reply.double(*share);
                reply.bulk(suggestion);
            }
        }
    }
}
