//! A vector set in an RDB file or a DUMP payload, with its graph, as Redis has it.
//!
//! The set has its dimensions, its number of elements, its quantisation and M, its flags, and with
//! REDUCE its input dimensions and matrix. Each element has its name, perhaps attributes, its vector,
//! and a counted list of numbers: its id; its level and format; for each level its links, the room for
//! them, their ids and the farthest of them; and last its length and range.

use std::ops::Bound;
use std::sync::Arc;

use ahash::AHashMap;
use store::{
    BoxedValue, LoadFault, ModuleReader, ModuleType, ModuleValue, ModuleWriter, Preview, Provenance,
};

use super::names::Member;
use super::{Layout, Parts, Quantisation, VectorSet};
use crate::graph::{Graph, MAX_LEVEL, NodeId, SavedLink};
use crate::space::Space;

pub static TYPE: ModuleType = ModuleType {
    name: "vectorset",
    loads_versions: 0..=0,
    saves_version: 0,
    load,
    events: &["vadd", "vrem", "vsetattr"],
    preview: Preview::Figures("VINFO"),
};

const HAS_PROJECTION: u64 = 1;
const HAS_ATTRIBUTES: u64 = 2;
/// The format of a node in which each level names its farthest link.
const WITH_FARTHEST: u64 = 1;
const FORMAT_SHIFT: u32 = 24;
/// Files from before M could be chosen have 0 for it.
const OLD_M: usize = 16;
/// Room for links takes no bytes in a payload, so a small one could ask for any amount. A client's may
/// take this much, and a hundred times its own size.
const FREE_BYTES: usize = 256 << 20;

type Result<T> = std::result::Result<T, LoadFault>;

fn ensure(holds: bool, fault: &'static str) -> Result<()> {
    if holds { Ok(()) } else { Err(LoadFault::Invalid(fault)) }
}

fn two_floats(low: f32, high: f32) -> u64 {
    u64::from(high.to_bits()) << 32 | u64::from(low.to_bits())
}

impl VectorSet {
    /// The numbers that follow an element's vector. Ids in a file start at 1.
    fn numbers_of(&self, id: NodeId) -> Vec<u64> {
        let (graph, probe) = (self.graph(), self.graph().probe_of(id));
        let top = graph.level_of(id);
        let mut numbers = vec![u64::from(id) + 1, top as u64 | WITH_FARTHEST << FORMAT_SHIFT];
        for level in 0..=top {
            let links = graph.links(id, level);
            numbers.extend([links.len() as u64, graph.max_links(level) as u64]);
            numbers.extend(links.iter().map(|&link| u64::from(link) + 1));
            let farthest = links.iter().map(|&link| graph.measure(&probe, link)).zip(0..).max();
            numbers
                .push(farthest.map_or(0, |(link, index)| two_floats(0.0, link.distance) | index));
        }
        let (length, range) = self.length_and_range(id);
        numbers.push(two_floats(length, range));
        numbers
    }
}

impl ModuleValue for VectorSet {
    fn module_type(&self) -> &'static ModuleType {
        &TYPE
    }

    fn heap_bytes(&self) -> usize {
        self.memory()
    }

    fn share(&self) -> BoxedValue {
        BoxedValue::new(self.clone())
    }

    fn save(&self, writer: &mut dyn ModuleWriter) {
        let (layout, has_attributes) = (self.layout(), self.count_with_attributes() > 0);
        writer.unsigned(layout.dimensions as u64);
        writer.unsigned(self.len() as u64);
        writer.unsigned(layout.quantisation as u64 | (layout.m as u64) << 8);
        let projection = layout.input_dimensions.zip(self.0.projection.as_deref());
        writer.unsigned(
            projection.map_or(0, |_| HAS_PROJECTION)
                | if has_attributes { HAS_ATTRIBUTES } else { 0 },
        );
        if let Some((inputs, matrix)) = projection {
            writer.unsigned(inputs as u64);
            writer.string(bytemuck::cast_slice(matrix));
        }
        for id in self.graph().ids() {
            writer.string(self.name(id));
            if has_attributes {
                writer.string(self.attributes(id).unwrap_or_default());
            }
            writer.string(self.graph().vector(id));
            let numbers = self.numbers_of(id);
            writer.unsigned(numbers.len() as u64);
            numbers.into_iter().for_each(|number| writer.unsigned(number));
        }
    }

    /// The links are left out, since equal sets may have different graphs.
    fn digest(&self, add: &mut dyn FnMut(&[u8])) {
        for id in self.ids_from(Bound::Unbounded) {
            let (length, range) = self.length_and_range(id);
            add(self.name(id));
            add(self.attributes(id).unwrap_or_default());
            add(self.graph().vector(id));
            add(&two_floats(length, range).to_le_bytes());
        }
    }
}

fn read_dimensions(reader: &mut dyn ModuleReader) -> Result<usize> {
    let dimensions = reader.unsigned()?;
    let is_valid = (1..=Space::MAX_DIMENSIONS as u64).contains(&dimensions);
    ensure(is_valid, "a vector set's dimensions are out of range").map(|()| dimensions as usize)
}

fn read_matrix(reader: &mut dyn ModuleReader, entries: usize) -> Result<Arc<[f32]>> {
    let bytes = reader.string()?;
    ensure(bytes.len() == entries * size_of::<f32>(), "a vector set's matrix has the wrong size")?;
    let matrix: Arc<[f32]> = bytes.as_chunks().0.iter().map(|&it| f32::from_le_bytes(it)).collect();
    ensure(matrix.iter().all(|it| it.is_finite()), "a vector set's matrix is not finite")?;
    Ok(matrix)
}

/// A set that is being read. A link may name a node that comes later, so each id of the file is first
/// given a number as it turns up.
struct Loader {
    parts: Parts,
    has_attributes: bool,
    numbers_by_id: AHashMap<u64, NodeId>,
    /// By those numbers.
    nodes: Vec<Option<NodeId>>,
    /// Each leads to such a number.
    links: Vec<SavedLink>,
    bytes_read: usize,
}

impl Loader {
    fn number_of(&mut self, id: u64) -> NodeId {
        *self.numbers_by_id.entry(id).or_insert_with(|| {
            self.nodes.push(None);
            self.nodes.len() as NodeId - 1
        })
    }

    fn read_element(&mut self, reader: &mut dyn ModuleReader) -> Result<()> {
        const DAMAGED: &str = "a node of a vector set is damaged";
        let name = reader.string()?.into_owned();
        let attributes =
            if self.has_attributes { reader.string()?.into_owned() } else { Vec::new() };
        let vector = reader.string()?.into_owned();
        let mut left = reader.unsigned()?;
        self.bytes_read +=
            name.len() + attributes.len() + vector.len() + 2 * (left as u16 as usize);
        let mut next = || {
            left = left.checked_sub(1).ok_or(LoadFault::Invalid(DAMAGED))?;
            reader.unsigned()
        };
        let (node, number) = (self.parts.graph.ids().end, self.number_of(next()?));
        ensure(
            self.nodes[number as usize].replace(node).is_none(),
            "a vector set has an id twice",
        )?;
        let (top, format) = next().map(|it| (it as u8, it >> FORMAT_SHIFT))?;
        ensure(usize::from(top) <= MAX_LEVEL && format <= WITH_FARTHEST, DAMAGED)?;
        for level in 0..=top {
            let (count, room) = (next()?, next()?);
            ensure(count <= room, DAMAGED)?;
            for _ in 0..count {
                let to = self.number_of(next()?);
                self.links.push(SavedLink { from: node, level, to });
            }
            if format == WITH_FARTHEST {
                next()?;
            }
        }
        let [length, range] =
            next().map(|bits| [bits as u32, (bits >> 32) as u32].map(f32::from_bits))?;
        ensure(left == 0, DAMAGED)?;

        let parts = &mut self.parts;
        let probe =
            parts.graph.space().probe_with_scale(&vector, parts.layout.quantisation.scale(range));
        let probe =
            probe.ok_or(LoadFault::Invalid("a vector has the wrong size, or is not finite"))?;
        ensure(
            parts.names.find(&parts.members, &name).is_none(),
            "a vector set has an element twice",
        )?;
        parts.graph.push(&probe, top.into());
        parts.push_member(Member::new(&name, &attributes, length, range));
        Ok(())
    }

    fn finish(mut self) -> Result<VectorSet> {
        for link in &mut self.links {
            let node = self.nodes[link.to as usize];
            link.to = node.ok_or(LoadFault::Invalid("a link of a vector set leads to no node"))?;
        }
        self.parts.graph.adopt(self.links).map_err(LoadFault::Invalid)?;
        Ok(VectorSet(Arc::new(self.parts)))
    }
}

fn load(
    reader: &mut dyn ModuleReader,
    _version: u16,
    provenance: Provenance,
) -> Result<BoxedValue> {
    let (dimensions, count) = (read_dimensions(reader)?, reader.unsigned()?);
    ensure((1..=Graph::MAX_NODES as u64).contains(&count), "a vector set is empty or too large")?;
    let (settings, flags) = (reader.unsigned()?, reader.unsigned()?);
    let quantisation = match settings as u8 {
        0 => Quantisation::None,
        1 => Quantisation::Q8,
        2 => Quantisation::Binary,
        _ => return Err(LoadFault::Invalid("a vector set's quantisation is unknown")),
    };
    let m = Some(usize::from((settings >> 8) as u16)).filter(|&m| m > 0).unwrap_or(OLD_M);
    ensure((Layout::MIN_M..=Graph::MAX_M).contains(&m), "a vector set's M is out of range")?;
    let input_dimensions =
        (flags & HAS_PROJECTION != 0).then(|| read_dimensions(reader)).transpose()?;
    let projection =
        input_dimensions.map(|inputs| read_matrix(reader, inputs * dimensions)).transpose()?;
    let mut loader = Loader {
        parts: Parts::new(Layout { dimensions, input_dimensions, quantisation, m }, projection),
        has_attributes: flags & HAS_ATTRIBUTES != 0,
        numbers_by_id: AHashMap::new(),
        nodes: Vec::new(),
        links: Vec::new(),
        bytes_read: 0,
    };
    for _ in 0..count {
        loader.read_element(reader)?;
        let fits = loader.parts.graph.heap_bytes() <= FREE_BYTES + 100 * loader.bytes_read;
        ensure(
            fits || provenance == Provenance::Stored,
            "a vector set is too large for its payload",
        )?;
    }
    loader.finish().map(BoxedValue::new)
}
