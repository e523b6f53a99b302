//! A t-digest in files.

use std::sync::Arc;

use store::{
    BoxedValue, LoadFault, ModuleReader, ModuleType, ModuleValue, ModuleWriter, Preview,
    Provenance, allocated,
};

use super::{Centroid, MAX_COMPRESSION, MAX_WEIGHT, TDigest};

pub static TYPE: ModuleType = ModuleType {
    name: "TDIS-TYPE",
    loads_versions: 0..=0,
    saves_version: 0,
    load,
    events: &["tdigest.create", "tdigest.reset", "tdigest.add", "tdigest.merge"],
    preview: Preview::Figures("TDIGEST.INFO"),
};

const DAMAGED: LoadFault = LoadFault::Invalid("a t-digest is damaged or past a limit");

impl ModuleValue for TDigest {
    fn module_type(&self) -> &'static ModuleType {
        &TYPE
    }

    fn heap_bytes(&self) -> usize {
        let shared = 2 * size_of::<usize>() + size_of::<Vec<Centroid>>();
        allocated(shared) + allocated(self.centroids.capacity() * size_of::<Centroid>())
    }

    fn share(&self) -> BoxedValue {
        BoxedValue::new(self.clone())
    }

    fn save(&self, writer: &mut dyn ModuleWriter) {
        writer.double(self.compression as f64);
        writer.double(self.min);
        writer.double(self.max);
        writer.unsigned(self.capacity());
        writer.unsigned(self.centroids.len() as u64);
        // No centroid is unmerged, and so no weight.
        writer.unsigned(0);
        writer.unsigned(self.compressions);
        writer.double(self.weight);
        writer.double(0.0);
        self.centroids.iter().for_each(|centroid| writer.double(centroid.mean));
        self.centroids.iter().for_each(|centroid| writer.double(centroid.weight));
    }

    fn digest(&self, add: &mut dyn FnMut(&[u8])) {
        add([self.compression as f64, self.min, self.max].map(f64::to_be_bytes).as_flattened());
        for centroid in self.centroids.iter() {
            add([centroid.mean, centroid.weight].map(f64::to_be_bytes).as_flattened());
        }
    }
}

fn load(
    reader: &mut dyn ModuleReader,
    _: u16,
    provenance: Provenance,
) -> Result<BoxedValue, LoadFault> {
    let (compression, min, max) = (reader.double()?, reader.double()?, reader.double()?);
    let _capacity = reader.unsigned()?;
    let (merged, unmerged) = (reader.unsigned()?, reader.unsigned()?);
    let compressions = reader.unsigned()?;
    let (merged_weight, _unmerged_weight) = (reader.double()?, reader.double()?);
    let most = if provenance == Provenance::Client { MAX_COMPRESSION } else { u32::MAX.into() };
    if !(1.0..=most as f64).contains(&compression) {
        return Err(DAMAGED);
    }
    let empty = TDigest { compressions, ..TDigest::new(compression as u64) };
    if merged > empty.capacity() {
        return Err(DAMAGED);
    }

    let mut centroids = Vec::new();
    for _ in 0..merged {
        centroids.push(Centroid { mean: reader.double()?, weight: 1.0 });
    }
    for centroid in &mut centroids {
        centroid.weight = reader.double()?;
    }
    let mut weight: f64 = centroids.iter().map(|it| it.weight).sum();
    if merged == 0 && unmerged == 1 {
        // RedisBloom does not merge a lone observation, and saves it only as the least and greatest.
        centroids.push(Centroid { mean: min, weight: 1.0 });
        weight = 1.0;
    }
    if centroids.is_empty() {
        return Ok(BoxedValue::new(empty));
    }
    let is_sound = |it: &Centroid| it.mean.is_finite() && it.weight >= 1.0;
    let are_ends_sound = min.is_finite() && max.is_finite() && min <= max;
    if !(centroids.iter().all(is_sound) && are_ends_sound && weight <= 2.0 * MAX_WEIGHT) {
        return Err(DAMAGED);
    }
    // Past 2^53 a sum depends on its order, and the saved one is what a primary goes on with.
    if (weight - merged_weight).abs() <= weight * 1e-12 {
        weight = merged_weight;
    }
    // Rounding may have taken a mean past its neighbour.
    centroids.iter_mut().for_each(|it| it.mean = it.mean.clamp(min, max));
    if !centroids.is_sorted_by(|a, b| a.mean <= b.mean) {
        centroids.sort_by(|a, b| a.mean.total_cmp(&b.mean));
    }
    centroids.shrink_to_fit();
    Ok(BoxedValue::new(TDigest { min, max, centroids: Arc::new(centroids), weight, ..empty }))
}
