//! VSIM, which finds the elements that are most like a vector.

use engine::prelude::*;
use resp::Reply;
use vector::{Filter, Neighbour, Query, VectorSet};

use super::{
    MAX_EF, SINCE, dimension_mismatch, expect_distances, family, invalid_vector, parse_vector,
    positive, score,
};
use crate::common::number::parse_double;

const DEFAULT_COUNT: usize = 10;
const DEFAULT_EF: usize = 100;

pub(super) static FAMILY: Family =
    family(&[Command::new("vsim", -4, READONLY, vsim).key(RO | ACCESS).doc(
        SINCE,
        "key <ELE element|FP32 vector|VALUES (num:integer value:double...)> [WITHSCORES] \
         [WITHATTRIBS] [COUNT count:integer] [EPSILON max-distance:double] \
         [EF search-exploration-factor:integer] [FILTER expression] \
         [FILTER-EF max-filtering-effort:integer] [TRUTH] [NOTHREAD]",
        "Finds the elements of a vector set that are most like a vector or an element.",
    )]);

#[derive(Default)]
struct Request {
    with_scores: bool,
    with_attributes: bool,
    count: Option<usize>,
    ef: Option<usize>,
    /// How far a score may be below 1.
    epsilon: Option<f64>,
    filter: Option<Filter>,
    most_steps: Option<usize>,
    is_exact: bool,
}

fn parse_filter(text: &[u8]) -> Result<Filter> {
    if text.len() > Filter::MAX_BYTES {
        return Err(Error::message(format!("a FILTER has at most {} bytes", Filter::MAX_BYTES)));
    }
    let text = str::from_utf8(text).map_err(|_| Error::message("a FILTER must be UTF-8"))?;
    let near =
        |rest: &str| format!("syntax error in FILTER expression near: {}", quoted(rest.as_bytes()));
    Filter::parse(text).map_err(|rest| Error::message(near(rest)))
}

impl Request {
    fn parse(mut options: Options) -> Result<Self> {
        let (mut request, syntax) =
            (Self::default(), || Error::message("syntax error in VSIM command"));
        while let Some(option) = options.keyword() {
            let mut value = || options.value().map_err(|_| syntax());
            match option.bytes() {
                b"WITHSCORES" => request.with_scores = true,
                b"WITHATTRIBS" => request.with_attributes = true,
                b"TRUTH" => request.is_exact = true,
                // Whether a search leaves its worker goes by its length.
                b"NOTHREAD" => {}
                b"COUNT" => request.count = Some(positive(value()?, usize::MAX, "COUNT")?),
                b"EF" => request.ef = Some(positive(value()?, MAX_EF, "EF")?),
                b"FILTER-EF" => {
                    request.most_steps = Some(positive(value()?, usize::MAX, "FILTER-EF")?)
                }
                b"FILTER" => request.filter = Some(parse_filter(value()?)?),
                b"EPSILON" => {
                    let epsilon = parse_double(value()?).filter(|&epsilon| epsilon > 0.0);
                    request.epsilon = Some(epsilon.ok_or(Error::message("invalid EPSILON"))?);
                }
                _ => return Err(syntax()),
            }
        }
        Ok(request)
    }

    fn query(&self, set: &VectorSet) -> Query<'_> {
        Query {
            count: self.count.unwrap_or(DEFAULT_COUNT).min(set.len()),
            ef: self.ef.unwrap_or(DEFAULT_EF),
            filter: self.filter.as_ref(),
            most_steps: self.most_steps,
            is_exact: self.is_exact,
        }
    }

    fn reply(&self, reply: &mut Reply, set: &VectorSet, found: &[Neighbour]) {
        let details = usize::from(self.with_scores) + usize::from(self.with_attributes);
        if reply.is_resp3() && details > 0 {
            reply.map(found.len());
        } else {
            reply.array(found.len() * (1 + details));
        }
        for neighbour in found {
            reply.bulk(set.name(neighbour.id));
            if reply.is_resp3() && details == 2 {
                reply.array(details);
            }
            if self.with_scores {
                reply.double(score(neighbour.distance));
            }
            if self.with_attributes {
                reply.bulk_or_null(set.attributes(neighbour.id));
            }
        }
    }
}

fn parse_target(set: &VectorSet, options: &mut Options) -> Result<Vec<f32>> {
    if options.rest()[0].eq_ignore_ascii_case(b"ELE") {
        options.value()?;
        let id = set.find(options.value()?).ok_or(Error::message("element not found in set"))?;
        return Ok(set.restored_vector(id));
    }
    let vector = set.project(parse_vector(options).ok_or_else(invalid_vector)?);
    if vector.len() == set.layout().dimensions {
        Ok(vector)
    } else {
        Err(dimension_mismatch(vector.len(), set))
    }
}

fn vsim(ctx: &mut Context, args: Args) -> Result {
    let Some(set) = ctx.step.read::<VectorSet>(args.key(1))?.cloned() else {
        ctx.reply.array(0);
        return Ok(());
    };
    // The search runs on the copy, so that others can search and write the key meanwhile.
    ctx.release_keys_early();
    let mut options = args.options(2);
    let probe = set.probe(&parse_target(&set, &mut options)?).ok_or_else(invalid_vector)?;
    let request = Request::parse(options)?;
    let query = request.query(&set);
    let may_scan = query.is_exact || query.filter.is_some();
    expect_distances(
        &set,
        if may_scan { set.len() } else { set.graph().cost_of_search(query.ef.max(query.count)) },
    );
    let mut found = set.search(&probe, &query);
    found
        .retain(|it| request.epsilon.is_none_or(|epsilon| f64::from(it.distance) / 2.0 <= epsilon));
    request.reply(ctx.reply, &set, &found);
    Ok(())
}
