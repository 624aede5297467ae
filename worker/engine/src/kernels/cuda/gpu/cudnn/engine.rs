//! Has cuDNN choose an engine for a convolution.
//!
//! Invariant: the engine follows from the product alone, never from timing or free memory. It is
//! the first of cuDNN's own ranking that repeats its bits and rounds no more than it may.

use super::backend::{self, Attribute, BehaviourNote, Descriptor, HeuristicsMode, Kind};
use super::backend::{NumericalNote, Refusal, Value, set};
use super::graph::Graph;
use crate::kernels::cuda::maps::Element;
use crate::kernels::cuda::product::{Convolution, Epilogue, Pass, Product};

/// cuDNN's quick ranking of its engines, and its list of those that take any shape.
const RANKING: HeuristicsMode = HeuristicsMode(3);
const FALLBACKS: HeuristicsMode = HeuristicsMode(2);

const TENSOR_CORES: NumericalNote = NumericalNote(0);
/// Engines that narrow their inputs, sum in less than `f32`, use a Fourier transform, do not repeat
/// their bits, or use Winograd's transform.
const INEXACT: [NumericalNote; 5] =
    [NumericalNote(1), NumericalNote(2), NumericalNote(3), NumericalNote(4), NumericalNote(5)];
/// Compiling takes as long as a trial, and a search meets thousands of shapes.
const COMPILED_AT_RUN_TIME: BehaviourNote = BehaviourNote(0);

/// What names the GPU to each kind of descriptor.
pub struct Target<'a> {
    pub graph: &'a [Attribute<'a>],
    pub heuristics: &'a [Attribute<'a>],
    pub plan: &'a [Attribute<'a>],
}

/// A convolution that is ready to run.
pub struct Plan {
    pub product: Product,
    pub descriptor: Descriptor,
    pub workspace: usize,
    _graph: Graph,
}

/// Gives none if no engine does `product`, which is this `pass`, in a workspace of `room` bytes.
pub fn choose(
    target: &Target,
    product: Product,
    (convolution, pass): (Convolution, Pass),
    room: usize,
) -> Result<Option<Plan>, Refusal> {
    let mut graph = Graph::new(convolution, pass, product.epilogue)?;
    let operations = [set(801, &graph.operations)]; // OPS
    let whole = Descriptor::new(Kind::Graph, &[target.graph, &operations].concat());
    let Some(whole) = if_supported(whole)? else { return Ok(None) };
    let whole = graph.keep(whole);
    // A slow engine is not worth an epilogue.
    let modes = if product.epilogue == Epilogue::Nothing { 2 } else { 1 };
    for mode in [[RANKING], [FALLBACKS]].iter().take(modes) {
        let request = [set(201, &whole), set(200, mode)]; // OPERATION_GRAPH and MODE
        let list = Descriptor::new(Kind::Heuristics, &[target.heuristics, &request].concat());
        let Some(list) = if_supported(list)? else { continue };
        let configs = if_supported(ranked(&list))?.unwrap_or_default();
        graph.keep(list);
        for config in configs {
            if !is_allowed(&config, product)? {
                continue;
            }
            let chosen = config.reference();
            let attributes = [target.plan, &[set(401, &chosen)]].concat(); // ENGINE_CONFIG
            // A ranking may list engines that turn the shape down.
            let Some(descriptor) = if_supported(Descriptor::new(Kind::Plan, &attributes))? else {
                continue;
            };
            let mut bytes = [0_i64];
            descriptor.get(402, &mut bytes)?; // WORKSPACE_SIZE
            let workspace = bytes[0] as usize;
            if workspace <= room {
                graph.keep(config);
                return Ok(Some(Plan { product, descriptor, workspace, _graph: graph }));
            }
        }
    }
    Ok(None)
}

fn if_supported<T>(result: Result<T, Refusal>) -> Result<Option<T>, Refusal> {
    match result {
        Err(refusal) if refusal.is_unsupported() => Ok(None),
        result => result.map(Some),
    }
}

/// The engines of a list of heuristics, each with its settings.
fn ranked(list: &Descriptor) -> Result<Vec<Descriptor>, Refusal> {
    const RESULTS: i32 = 202;
    let count = list.get::<backend::Reference>(RESULTS, &mut [])?;
    let configs = (0..count).map(|_| Descriptor::empty(Kind::EngineConfig));
    let mut configs = configs.collect::<Result<Vec<_>, _>>()?;
    let mut references = Vec::from_iter(configs.iter().flat_map(Descriptor::reference));
    configs.truncate(list.get(RESULTS, &mut references)?);
    Ok(configs)
}

fn is_allowed(config: &Descriptor, product: Product) -> Result<bool, Refusal> {
    fn notes<T: Value>(engine: &Descriptor, name: i32, any: T) -> Result<Vec<T>, Refusal> {
        let mut notes = vec![any; 10];
        engine.get(name, &mut notes).map(|count| notes.into_iter().take(count).collect())
    }
    let engine = Descriptor::empty(Kind::Engine)?;
    config.get(300, &mut engine.reference())?; // ENGINE
    let numerical = notes(&engine, 1303, TENSOR_CORES)?; // NUMERICAL_NOTE
    let behaviour = notes(&engine, 1305, COMPILED_AT_RUN_TIME)?; // BEHAVIOR_NOTE
    let in_full_f32 = product.element == Element::F32 && !product.tf32;
    Ok(!(numerical.iter().any(|note| INEXACT.contains(note))
        || in_full_f32 && numerical.contains(&TENSOR_CORES)
        || behaviour.contains(&COMPILED_AT_RUN_TIME)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kernels::cuda::product::Operation;
    use crate::kernels::cuda::tests::random_convolutions;

    /// cuDNN can plan for a GPU that is only described to it. These figures are an H100's.
    fn h100() -> Descriptor {
        let description = serde_json::json!({
            "cudnnVersion": 92000, "schemaVersion": 4, "deviceName": "NVIDIA H100 80GB HBM3",
            "deviceVer": 900, "driverVer": 13000, "cudaDeviceId": 0, "pciDeviceId": 0,
            "multiProcessorCount": 132, "warpSize": 32, "maxCtasPerSM": 32,
            "maxGridSize": [i32::MAX, 65535, 65535], "maxBlockSize": [1024, 1024, 64],
            "maxThreadsPerBlock": 1024, "maxThreadsPerSM": 2048,
            "regsPerBlock": 65536, "maxRegistersPerSM": 65536,
            "maxSharedMemoryPerBlock": 49152, "maxSharedMemoryPerBlockOptin": 232_448,
            "reservedSharedMemoryPerBlock": 1024, "l2CacheSize": 50 << 20,
            "totalGlobalMem": 80_u64 << 30, "smClockRateKHz": 1_980_000,
            "memClockRateKHz": 2_619_000, "isTccDriver": 0, "supportCoopLaunch": 1,
        });
        let text = format!("{description}\0");
        // JSON_REPRESENTATION
        Descriptor::new(Kind::DeviceProperties, &[set(2702, text.as_bytes())]).unwrap()
    }

    #[test]
    fn cudnn_has_a_repeatable_engine_for_each_pass_of_each_layer() {
        let gpu = h100();
        let gpu = gpu.reference();
        // DEVICEPROP, for both.
        let target = Target { graph: &[], heuristics: &[set(204, &gpu)], plan: &[set(407, &gpu)] };
        for convolution in random_convolutions(200) {
            let element = convolution.filter.element;
            for (pass, epilogue, tf32) in [
                (Pass::Gather, Epilogue::BiasAndRelu, true),
                (Pass::Gather, Epilogue::Bias, true),
                (Pass::Gather, Epilogue::Nothing, true),
                (Pass::Scatter, Epilogue::Nothing, true),
                (Pass::Correlate, Epilogue::Nothing, true),
                (Pass::Gather, Epilogue::Nothing, false),
                (Pass::Scatter, Epilogue::Nothing, false),
                (Pass::Correlate, Epilogue::Nothing, false),
            ] {
                let operation = Operation::Convolve(convolution, pass);
                let product = Product { operation, epilogue, element, tf32 };
                let plan = choose(&target, product, (convolution, pass), 16 << 20).unwrap();
                assert!(plan.is_some(), "{product:?}");
            }
        }
    }
}
