//! A JSON document, or the part of it at a path. A small one is text, and a large one is a table of
//! its members, each of which leads a level further down.

use analyzer::live::{Described, Error, Link, command, parsed};
use analyzer::text::{plain, shown, start_of};

use super::page::{Cell, Page, Table};
use super::paging::{PAGE_ROWS, Pager};
use crate::api::Parameters;
use crate::client::Client;
use crate::failure::{Failure, Result};

/// These two are of the memory that a part takes.
const MAX_TEXT_BYTES: u64 = 32 * 1024;
const MAX_PREVIEW_BYTES: u64 = 1024;
const PREVIEW_LETTERS: usize = 120;
const MAX_LABEL_BYTES: usize = 200;

pub fn page(client: &mut Client, get: &str, key: &Described, asked: &Parameters) -> Result<Page> {
    let (name, path) = (&key.name[..], rooted(asked.path.trim()));
    let kinds: Vec<String> =
        client.ask(&[b"JSON.TYPE", name, path.as_bytes()]).map_err(path_failure)?;
    let sizes: Vec<u64> = client.ask(&[b"JSON.DEBUG", b"MEMORY", name, path.as_bytes()])?;
    let is_large = sizes.iter().sum::<u64>() > MAX_TEXT_BYTES;
    let page = match &kinds[..] {
        [] => return Err(Failure::not_found("The document has nothing at this path.")),
        [kind] if is_large && matches!(&**kind, "object" | "array") => {
            level(client, get, name, &path, kind == "object", asked.page)?
        }
        _ => {
            let layout: &[&[u8]] = &[b"INDENT", b"  ", b"NEWLINE", b"\n", b"SPACE", b" "];
            let text: Vec<u8> =
                client.ask(&[&[get.as_bytes(), name], layout, &[path.as_bytes()]].concat())?;
            let text = visible(&text);
            Page::text(&if kinds.len() == 1 { only_match(&text) } else { text }, asked.page)
        }
    };
    Ok(Page { is_json: true, ..page })
}

/// A path of the legacy dialect as a JSONPath, so that replies have one form.
fn rooted(path: &str) -> String {
    match path {
        "" | "." => "$".into(),
        _ if path.starts_with('$') => path.into(),
        _ if path.starts_with(['.', '[']) => format!("${path}"),
        _ => format!("$.{path}"),
    }
}

fn path_failure(error: Error) -> Failure {
    match &error {
        Error::Refused { text, .. } if text.starts_with("JSON Path error") => {
            Failure::bad_request("This is not a path. One looks like $.items[0].name.")
        }
        _ => error.into(),
    }
}

/// JSON has escapes of its own for what must not be shown as it is.
fn visible(json: &[u8]) -> String {
    let mut text = String::with_capacity(json.len());
    for letter in String::from_utf8_lossy(json).chars() {
        match plain(letter.encode_utf8(&mut [0; 4]).as_bytes()) {
            Some(_) => text.push(letter),
            None => text += &format!("\\u{:04x}", u32::from(letter)),
        }
    }
    text
}

/// Takes away the array that a JSONPath's matches come in.
fn only_match(text: &str) -> String {
    let inner = text.strip_prefix('[').and_then(|it| it.strip_suffix(']')).unwrap_or(text);
    inner.trim().replace("\n  ", "\n")
}

fn level(
    client: &mut Client,
    get: &str,
    name: &[u8],
    path: &str,
    is_object: bool,
    number: u32,
) -> Result<Page> {
    let (pager, members): (_, Vec<(String, String)>) = if is_object {
        let (names,): (Vec<String>,) = client.ask(&[b"JSON.OBJKEYS", name, path.as_bytes()])?;
        let pager = Pager::new(number, PAGE_ROWS, names.len() as u64);
        let names = names.iter().skip(pager.skipped as usize).take(PAGE_ROWS as usize);
        let label = |member: &str| shown(start_of(member.as_bytes(), MAX_LABEL_BYTES));
        (pager, names.map(|member| (label(member), member_path(path, member))).collect())
    } else {
        let (length,): (u64,) = client.ask(&[b"JSON.ARRLEN", name, path.as_bytes()])?;
        let pager = Pager::new(number, PAGE_ROWS, length);
        let indexes = pager.skipped..length.min(pager.skipped + PAGE_ROWS);
        (pager, indexes.map(|index| (index.to_string(), format!("{path}[{index}]"))).collect())
    };
    let mut rows = Vec::new();
    for (label, path) in members {
        let at = path.as_bytes();
        let questions =
            [command(&[b"JSON.TYPE", name, at]), command(&[b"JSON.DEBUG", b"MEMORY", name, at])];
        let replies = redis::Value::Array(client.pipeline(&questions)?);
        let (kinds, sizes): (Vec<String>, Vec<u64>) = parsed(replies)?;
        // It may have been deleted meanwhile.
        let Some((kind, &size)) = kinds.first().zip(sizes.first()) else { continue };
        let preview = match size <= MAX_PREVIEW_BYTES {
            true => shortened(only_match(&visible(&client.ask::<Vec<u8>>(&[
                get.as_bytes(),
                name,
                at,
            ])?))),
            false => format!("{kind}…"),
        };
        rows.push(vec![Cell::Link { label, path }, Cell::Text(preview), Cell::Size { size }]);
    }
    let columns = [if is_object { "Field" } else { "Index" }, "Value", "Size"];
    Ok(Page::table(Table::new("", &columns, rows), Some(pager)))
}

fn member_path(parent: &str, member: &str) -> String {
    let is_word = member.starts_with(|it: char| it.is_ascii_alphabetic())
        && member.chars().all(|it| it.is_ascii_alphanumeric() || it == '_');
    if is_word {
        return format!("{parent}.{member}");
    }
    format!("{parent}[{}]", visible(serde_json::Value::from(member).to_string().as_bytes()))
}

fn shortened(text: String) -> String {
    match text.char_indices().nth(PREVIEW_LETTERS) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text,
    }
}
