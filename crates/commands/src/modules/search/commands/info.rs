//! FT.INFO, FT._LIST and the section of INFO.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use engine::Fields;
use engine::prelude::*;
use keyspace::Indexer;
use resp::Reply;
use search::{Algorithm, Failures, Field, Host, Kind, Language, Report, Schema, Vector};

use super::replies::{self, Map};
use super::shards::{self, Asker, Question};
use super::{readable, with_index};
use crate::modules::search::service::{Listed, Service, Session};
use crate::modules::search::{command, family};

const MEGABYTE: f64 = (1 << 20) as f64;

pub(super) static FAMILY: Family<Service> = family(&[
    command("ft.info", -2, READONLY, info).tips("nondeterministic_output").doc(
        "1.0.0",
        "index",
        "Gives an index's definition, size and progress.",
    ),
    command("ft._list", 1, READONLY, list).doc("2.0.0", "", "Gives the names of the indexes."),
]);

fn list(service: &Arc<Service>, ctx: &mut Context, _: Args) -> Result {
    let roster = service.roster();
    ctx.step.note_seen_everything();
    ctx.reply.set(roster.indexes.len());
    roster.indexes.iter().for_each(|listed| replies::name(ctx.reply, &listed.name));
    Ok(())
}

fn info(service: &Arc<Service>, ctx: &mut Context, args: Args) -> Result {
    let (asker, [_, _]) = shards::asker(ctx, &args)? else { return Err(ctx.wrong_arity()) };
    let cursor_limit = ctx.config.search_index_cursor_limit;
    if let Asker::ClientOfCluster = asker {
        let (listed, question) = (readable(service, ctx, args)?, Question::new(&args));
        let service = Arc::clone(service);
        return ctx.gather(move |shards, reply| {
            let mut sum = Report::default();
            question.ask_and_read(shards, Report::decode)?.into_iter().for_each(|it| sum.add(it));
            write_info(reply, &service, &listed, &sum, cursor_limit);
            Ok(())
        });
    }
    let (listed, report) = with_index(service, ctx, args, |ctx, listed| {
        // If the scan is done by now, the snapshot has all its keys.
        let (unscanned, index) = (1.0 - listed.running.scan.share_done(), &listed.running.index);
        let mut session = Session::new(service, ctx, Some(0));
        Ok(session.snapshot(listed, None)?.map(|snapshot| {
            let (documents, sizes) = (snapshot.count(session.slots()), snapshot.sizes());
            let vectors = snapshot.vector_sizes();
            let (tally, bytes) = (index.tally(), index.bytes() as u64);
            (Arc::clone(listed), Report { documents, sizes, vectors, tally, bytes, unscanned })
        }))
    })?;
    match asker {
        Asker::Node(_) => ctx.reply.bulk(report.encode()),
        _ => write_info(ctx.reply, service, &listed, &report, cursor_limit),
    }
    Ok(())
}

fn write_info(
    reply: &mut Reply,
    service: &Service,
    listed: &Listed,
    report: &Report,
    cursor_limit: usize,
) {
    let (schema, tally) = (listed.schema(), &report.tally);
    Map::write(reply, |map| {
        map.name("index_name", &listed.name);
        map.names("index_options", schema.options.iter_names().map(|(name, _)| name));
        Map::write(map.key("index_definition"), |map| write_definition(map, schema));
        let reply = map.key("attributes");
        reply.array(schema.fields.len());
        schema.fields.iter().for_each(|field| write_field(reply, field));
        write_sizes(map, report);
        map.key("indexing").flag(report.unscanned > 0.0);
        map.key("percent_indexed").double(1.0 - report.unscanned);
        let queries = listed.running.queries.each_ref().map(|count| count.load(Relaxed) as usize);
        map.key("number_of_uses").count(queries.iter().sum());
        Map::write(map.key("gc_stats"), |map| {
            map.key("bytes_collected").double(tally.merged_away_bytes as f64);
            map.key("total_ms_run").double((tally.merging_seconds * 1000.0).round());
            map.key("total_cycles").double(tally.merges as f64);
        });
        Map::write(map.key("cursor_stats"), |map| {
            let (all, idle) = service.cursors.count(None);
            map.key("global_idle").count(idle);
            map.key("global_total").count(all);
            map.key("index_capacity").count(cursor_limit);
            map.key("index_total").count(service.cursors.count(Some(listed)).0);
        });
        if schema.has_own_stop_words {
            map.key("stopwords_list").bulks(schema.stop_words.sorted());
        }
        Map::write(map.key("dialect_stats"), |map| {
            (1..)
                .zip(queries)
                .for_each(|(it, count)| map.key(&format!("dialect_{it}")).flag(count > 0));
        });
        write_statistics(map, schema, report);
    });
}

fn write_definition(map: &mut Map, schema: &Schema) {
    let optional = |map: &mut Map, key: &str, value: Option<&[u8]>| {
        value.into_iter().for_each(|value| map.name(key, value));
    };
    map.key("key_type").status(if schema.is_json { "JSON" } else { "HASH" });
    map.names("prefixes", &schema.prefixes);
    optional(map, "filter", schema.filter.as_ref().map(|filter| &*filter.text));
    let language = Some(schema.language).filter(|&language| language != Language::default());
    optional(map, "default_language", language.map(|language| language.name().as_bytes()));
    optional(map, "language_field", schema.language_field.as_deref());
    map.key("default_score").double(schema.score);
    optional(map, "score_field", schema.score_field.as_deref());
    optional(map, "payload_field", schema.payload_field.as_deref());
    map.key("indexes_all").status(if schema.indexes_all { "true" } else { "false" });
}

fn write_field(reply: &mut Reply, field: &Field) {
    let write = |map: &mut Map| {
        map.name("identifier", &field.path);
        map.name("attribute", &field.name);
        map.key("type").status(field.kind.name());
        match &field.kind {
            Kind::Text { weight, .. } => map.key("WEIGHT").double(*weight),
            Kind::Tag { separator } => map.name("SEPARATOR", separator.as_slice()),
            Kind::Vector(vector) => write_vector(map, vector),
            Kind::GeoShape { is_flat } => {
                map.key("coord_system").status(if *is_flat { "FLAT" } else { "SPHERICAL" })
            }
            Kind::Numeric | Kind::Geo => {}
        }
    };
    let flags: Vec<_> = field.flags.iter_names().map(|(name, _)| name).collect();
    if reply.is_resp3() {
        return Map::write(reply, |map| {
            write(map);
            map.names("flags", flags);
        });
    }
    Map::write_with_flags(reply, &flags, write);
}

fn write_vector(map: &mut Map, vector: &Vector) {
    map.key("algorithm").status(vector.algorithm.name());
    map.key("data_type").status(vector.element.name());
    map.key("dim").count(vector.dimensions);
    map.key("distance_metric").status(vector.metric.name());
    let (links, building) = match vector.algorithm {
        Algorithm::Flat => return,
        Algorithm::Hnsw => ("M", "ef_construction"),
        Algorithm::Vamana => ("graph_max_degree", "construction_window_size"),
    };
    map.key(links).count(vector.links);
    map.key(building).count(vector.ef_construction);
}

fn write_sizes(map: &mut Map, report: &Report) {
    let Report { documents, sizes, vectors, tally, bytes, .. } = report;
    map.key("num_docs").count(*documents as usize);
    map.key("max_doc_id").count(tally.last_id as usize);
    map.key("num_terms").count(sizes.terms as usize);
    map.key("num_records").count(sizes.records as usize);
    for (key, bytes) in [
        ("inverted_sz_mb", sizes.term_bytes),
        ("vector_index_sz_mb", vectors.values().map(|it| it.bytes).fold(0, u64::saturating_add)),
        ("doc_table_size_mb", sizes.document_bytes),
        ("sortable_values_size_mb", sizes.column_bytes),
        ("total_index_memory_sz_mb", *bytes),
    ] {
        map.key(key).double(bytes as f64 / MEGABYTE);
    }
    map.key("records_per_doc_avg").double(sizes.records as f64 / *documents as f64);
    map.key("bytes_per_record_avg").double(sizes.term_bytes as f64 / sizes.records as f64);
    map.key("num_parts").count(sizes.parts as usize);
    map.key("hash_indexing_failures").count(tally.failures.count as usize);
    map.key("total_indexing_time").double(tally.indexing_seconds * 1000.0);
}

fn write_failures(map: &mut Map, failures: &Failures) {
    let (key, reason) =
        failures.last.as_ref().map_or((&b"N/A"[..], "N/A"), |(key, reason)| (key, reason));
    map.key("indexing failures").count(failures.count as usize);
    map.name("last indexing error", reason.as_bytes());
    map.key("last indexing error key").bulk(key);
}

fn write_statistics(map: &mut Map, schema: &Schema, report: &Report) {
    let tally = &report.tally;
    Map::write(map.key("Index Errors"), |map| {
        write_failures(map, &tally.failures);
        map.key("background indexing status").status("OK");
    });
    let reply = map.key("field statistics");
    reply.array(schema.fields.len());
    for (number, field) in schema.fields.iter().enumerate() {
        Map::write(reply, |map| {
            map.name("identifier", &field.path);
            map.name("attribute", &field.name);
            let failures = tally.field_failures.get(&number).cloned().unwrap_or_default();
            Map::write(map.key("Index Errors"), |map| write_failures(map, &failures));
            if let Kind::Vector(_) = field.kind {
                let sizes = report.vectors.get(&number).copied().unwrap_or_default();
                map.key("memory").count(sizes.bytes as usize);
                map.key("marked_deleted").count(sizes.dead as usize);
                map.key("flat_buffer_size").count(sizes.unlinked as usize);
            }
        });
    }
}

pub(in crate::modules::search) fn section(service: &Service, _: &Context, fields: &mut Fields) {
    let (roster, bytes) = (service.roster(), service.bytes());
    let sum =
        |of: fn(&Listed) -> usize| roster.indexes.iter().map(|listed| of(listed)).sum::<usize>();
    let queries =
        |it: &Listed| it.running.queries.iter().map(|count| count.load(Relaxed) as usize).sum();
    let ((cursors, idle_cursors), (running, waiting)) =
        (service.cursors.count(None), service.pool.load());
    fields
        .add("search_number_of_indexes", roster.indexes.len())
        .add(
            "search_number_of_active_indexes_indexing",
            sum(|it| it.running.scan.is_running().into()),
        )
        .add(
            "search_total_num_docs_in_indexes",
            sum(|it| it.running.index.snapshot().documents as usize),
        )
        .add_size("search_used_memory_indexes", bytes.in_use + bytes.passing)
        .add("search_backlog_writes", sum(|it| it.running.index.backlog_notes()))
        .add("search_backlog_bytes", sum(|it| it.running.index.backlog_bytes()))
        .add("search_total_queries_processed", sum(queries))
        .add("search_long_queries_running", running)
        .add("search_long_queries_waiting", waiting)
        .add("search_global_total_user", cursors)
        .add("search_global_idle_user", idle_cursors);
}
