//! INFO's section on memory.

use std::fmt;

use engine::{Context, Fields, Usage};

fn percent(part: usize, whole: usize) -> impl fmt::Display {
    fmt::from_fn(move |out| write!(out, "{:.2}%", part as f64 * 100.0 / whole.max(1) as f64))
}

pub(super) fn section(ctx: &Context, fields: &mut Fields) {
    let usage = Usage::of(ctx.engine, ctx.step);
    let used = usage.total();
    ctx.engine.keyspace.totals.note_use(used);
    let (peak, peak_time) = ctx.engine.keyspace.totals.peak();
    fields.add_size("used_memory", used);
    if let Some(resident) = ctx.engine.host.resident_bytes() {
        fields
            .add_size("used_memory_rss", resident)
            .add("mem_fragmentation_ratio", format_args!("{:.2}", resident as f64 / used as f64))
            .add("mem_fragmentation_bytes", resident as i64 - used as i64);
    }
    fields
        .add_size("used_memory_peak", peak)
        .add("used_memory_peak_time", peak_time)
        .add("used_memory_peak_perc", percent(used, peak))
        .add("used_memory_overhead", used - usage.dataset)
        .add("used_memory_startup", usage.fixed)
        .add("used_memory_dataset", usage.dataset)
        .add("used_memory_dataset_perc", percent(usage.dataset, used - usage.fixed))
        .add_size("maxmemory", ctx.config.maxmemory as usize)
        .add("maxmemory_policy", ctx.config.maxmemory_policy.as_str())
        .add("mem_not_counted_for_evict", usage.log)
        .add("mem_clients_normal", usage.clients)
        .add("mem_allocator", store::Allocator::name_in_use())
        .add("active_defrag_running", u8::from(ctx.engine.keyspace.is_defrag_running()))
        .add("lazyfree_pending_objects", ctx.engine.keyspace.lazyfree.pending());
    let (cache, functions) = (&ctx.engine.scripting.cache, &ctx.engine.scripting.functions);
    let ([sources, states], libraries) = (cache.bytes(), functions.libraries.read());
    let library_sources: usize = libraries.by_name.values().map(|it| it.source.len()).sum();
    fields
        .add_size("used_memory_lua", states)
        .add("used_memory_vm_eval", states)
        .add("used_memory_scripts_eval", sources)
        .add("used_memory_functions", library_sources)
        .add_size("used_memory_scripts", sources + library_sources)
        .add("number_of_cached_scripts", cache.count())
        .add("number_of_functions", libraries.function_count())
        .add("number_of_libraries", libraries.by_name.len());
    if let Some(machine) = functions.machine.try_lock() {
        fields
            .add("used_memory_vm_functions", machine.bytes())
            .add_size("used_memory_vm_total", states + machine.bytes());
    }
}
