//! Adding to a vector set, and removing from it.

use engine::prelude::*;
use vector::{Graph, Layout, Quantisation, Space, VectorSet};

use super::{
    MAX_EF, SINCE, dimension_mismatch, expect_distances, family, invalid_vector, parse_vector,
    positive,
};
use crate::modules::common::create;

const DEFAULT_M: usize = 16;
const DEFAULT_EF: usize = 200;

pub(super) static FAMILY: Family = family(&[
    Command::new("vadd", -5, WRITE | DENY_OOM, vadd).key(RW | ACCESS | UPDATE).doc(
        SINCE,
        "key [REDUCE dim:integer] <FP32 vector|VALUES (num:integer value:double...)> element [CAS] \
         [NOQUANT|Q8|BIN] [EF build-exploration-factor:integer] [SETATTR attributes] \
         [M links:integer]",
        "Adds an element to a vector set, or gives it a new vector.",
    ),
    Command::new("vrem", 3, WRITE, vrem).key(RW | ACCESS | UPDATE).doc(
        SINCE,
        "key element",
        "Removes an element from a vector set.",
    ),
    Command::new("vsetattr", 4, WRITE | DENY_OOM | FAST, vsetattr).key(RW | ACCESS | UPDATE).doc(
        SINCE,
        "key element json",
        "Sets an element's attributes, or with an empty string removes them.",
    ),
]);

struct Addition<'a> {
    /// What the set must be, or is made as.
    layout: Layout,
    vector: Vec<f32>,
    name: &'a [u8],
    attributes: Option<&'a [u8]>,
    ef: usize,
}

impl<'a> Addition<'a> {
    fn parse(ctx: &Context, mut options: Options<'a>) -> Result<Self> {
        let mut reduced = None;
        if options.rest()[0].eq_ignore_ascii_case(b"REDUCE") {
            options.value()?;
            let dimensions =
                positive(options.value()?, Space::MAX_DIMENSIONS, "vector specification");
            reduced = Some(dimensions?);
        }
        let vector = parse_vector(&mut options).filter(|it| reduced <= Some(it.len()));
        let vector = vector.ok_or_else(invalid_vector)?;
        let layout = Layout {
            dimensions: reduced.unwrap_or(vector.len()),
            input_dimensions: reduced.map(|_| vector.len()),
            quantisation: Quantisation::Q8,
            m: DEFAULT_M,
        };
        let name = options.value().map_err(|_| ctx.wrong_arity())?;
        let mut addition = Self { layout, vector, name, attributes: None, ef: DEFAULT_EF };
        while let Some(option) = options.keyword() {
            match (option.bytes(), options.rest()) {
                // In Redis it moves the search to another thread, which any long command gets here.
                (b"CAS", _) => {}
                (b"NOQUANT", _) => addition.layout.quantisation = Quantisation::None,
                (b"Q8", _) => addition.layout.quantisation = Quantisation::Q8,
                (b"BIN", _) => addition.layout.quantisation = Quantisation::Binary,
                (b"EF", [_, ..]) => addition.ef = positive(options.value()?, MAX_EF, "EF")?,
                (b"SETATTR", [_, ..]) => addition.attributes = Some(options.value()?),
                (b"M", [_, ..]) => match positive(options.value()?, Graph::MAX_M, "M")? {
                    ..Layout::MIN_M => return Err(Error::message("invalid M")),
                    m => addition.layout.m = m,
                },
                _ => return Err(Error::message("invalid option after element")),
            }
        }
        Ok(addition)
    }

    fn check_against(&self, set: &VectorSet) -> Result {
        let (asked, own) = (self.layout, set.layout());
        let fault = if asked.quantisation != own.quantisation {
            "asked quantization mismatch with existing vector set"
        } else if asked.m != own.m {
            "asked M value mismatch with existing vector set"
        } else if own.input_dimensions.is_none() && asked.input_dimensions == Some(own.dimensions) {
            "cannot add projection to existing set without projection"
        } else if asked != own {
            return Err(dimension_mismatch(self.vector.len(), set));
        } else if set.len() == Graph::MAX_NODES {
            "the vector set is full"
        } else {
            return Ok(());
        };
        Err(Error::message(fault))
    }

    /// Says whether the element is new.
    fn apply(self, set: &mut VectorSet) -> Result<bool> {
        // Choosing the links compares the candidates with each other.
        let distances = set.graph().cost_of_search(self.ef) + set.len().min(self.layout.m).pow(2);
        expect_distances(set, distances + self.layout.input_dimensions.unwrap_or(0));
        let vector = set.project(self.vector);
        set.add(self.name, &vector, self.attributes, self.ef).ok_or_else(invalid_vector)
    }
}

fn vadd(ctx: &mut Context, args: Args) -> Result {
    let (addition, event) = (Addition::parse(ctx, args.options(2))?, Event::module("vadd"));
    if let Some(mut set) = ctx.step.edit::<VectorSet>(args.key(1))? {
        addition.check_against(&set)?;
        ctx.reply.boolean(addition.apply(&mut set)?);
        set.changed(event);
        return Ok(());
    }
    let Layout { dimensions, input_dimensions, .. } = addition.layout;
    let matrix = dimensions * input_dimensions.unwrap_or(0);
    if matrix > Layout::MAX_MATRIX && !ctx.step.source().is_replayed() {
        let most = Layout::MAX_MATRIX;
        return Err(Error::message(format!(
            "REDUCE's inputs times its outputs may be at most {most}"
        )));
    }
    expect_work(matrix / 16);
    let mut set = VectorSet::new(addition.layout);
    ctx.reply.boolean(addition.apply(&mut set)?);
    create(ctx.step, args.key(1), set)?;
    ctx.step.quiet_key_mut(args.key(1))?.notify(event);
    Ok(())
}

fn vrem(ctx: &mut Context, args: Args) -> Result {
    let mut is_emptied = false;
    if let Some(mut set) = ctx.step.edit::<VectorSet>(args.key(1))?
        && let Some(id) = set.find(args[2])
    {
        expect_distances(&set, set.graph().links(id, 0).len().pow(2));
        set.remove(id);
        set.changed(Event::module("vrem"));
        is_emptied = set.is_empty();
        ctx.reply.boolean(true);
    } else {
        ctx.reply.boolean(false);
    }
    if is_emptied {
        ctx.step.quiet_key_mut(args.key(1))?.delete();
    }
    Ok(())
}

fn vsetattr(ctx: &mut Context, args: Args) -> Result {
    let set = ctx.step.edit::<VectorSet>(args.key(1))?;
    let found = set.and_then(|set| Some((set.find(args[2])?, set)));
    ctx.reply.boolean(found.is_some());
    if let Some((id, mut set)) = found {
        set.set_attributes(id, args[3]);
        set.changed(Event::module("vsetattr"));
    }
    Ok(())
}
