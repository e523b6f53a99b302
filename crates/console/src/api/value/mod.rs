//! One page of a value of any type.

mod collections;
mod document;
mod modules;
mod page;
mod paging;
mod stream;

use analyzer::live::Described;
use analyzer::text::plain;
pub(super) use page::Cell;
use page::{Page, text_of};
pub(super) use paging::Pager;
use paging::{TEXT_BYTES, whole_letters};

use super::Parameters;
use crate::client::Client;
use crate::failure::Result;

pub(super) fn page(client: &mut Client, key: &Described, asked: &Parameters) -> Result<Page> {
    let page = match key.kind.as_str() {
        "string" => string(client, key, asked),
        "list" | "zset" => collections::ranked(client, key, asked),
        "set" | "hash" => collections::scanned(client, key, asked),
        "array" => collections::array(client, key, asked),
        "stream" => stream::page(client, key, asked),
        _ => modules::page(client, key, asked),
    }?;
    if asked.cell.is_empty() {
        Ok(page.with_long_cells_cut())
    } else {
        page.cell(&asked.cell, asked.part)
    }
}

fn string(client: &mut Client, key: &Described, asked: &Parameters) -> Result<Page> {
    let length = paging::length(client, key, b"STRLEN")?;
    let pager = Pager::new(asked.page, TEXT_BYTES, length);
    // Three more bytes finish any letter.
    let [from, to] = [pager.skipped, pager.skipped + TEXT_BYTES + 2].map(|it| it.to_string());
    let bytes: Vec<u8> = client.ask(&[b"GETRANGE", &key.name, from.as_bytes(), to.as_bytes()])?;
    let bytes = whole_letters(&bytes, pager.skipped == 0);
    let text = Some(text_of(bytes));
    Ok(Page { text, is_escaped: plain(bytes).is_none(), pager: Some(pager), ..Page::default() })
}
