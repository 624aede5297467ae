//! Tests that cross modules, and what they share.

mod gradients;
mod kernels;
mod pytorch;
mod stacks;
mod trainer;

use fearless_simd::Simd;
use safetensors::SafeTensors;
use safetensors::tensor::TensorView;
use swarmtune_shared::images::Shape;
use swarmtune_shared::network::{Block, ConvSpec, PoolSpec};

use crate::kernels::Kernels;
use crate::kernels::cpu::Cpu;
use crate::kernels::cpu::crew::Crew;
use crate::kernels::cpu::isa::{Isa, Job};
use crate::kernels::portable::Portable;
use crate::snapshot;

/// A test's body, for any kernels. `name` is for its messages.
trait Body: Copy {
    fn run<K: Kernels>(self, kernels: K, name: &str);
}

/// Runs `body` with the tuned kernels of each instruction set that this processor has.
fn on_each_instruction_set(body: impl Body) {
    struct WithCpu<B>(B, &'static str);
    impl<B: Body> Job for WithCpu<B> {
        type Output = ();

        fn run<S: Simd>(self, simd: S) {
            self.0.run(Cpu::new(simd, Crew::fixed(1, 1).unwrap()), self.1);
        }
    }
    for isa in Isa::all() {
        isa.run(WithCpu(body, isa.name));
    }
}

fn on_all_kernels(body: impl Body) {
    body.run(Portable::on_cpu(), "the reference");
    on_each_instruction_set(body);
}

fn square(channels: usize, side: usize) -> Shape {
    Shape { channels, height: side, width: side }
}

/// Convolutions as (kernel, maps), then 2×2 pooling.
fn block(conv: &[(usize, usize)], l2: f64) -> Block {
    let conv = conv.iter().map(|&(kernel, maps)| ConvSpec::square(kernel, maps, l2)).collect();
    Block { conv, pool: vec![PoolSpec::square(2)] }
}

/// `checkpoint`, after `change` has seen the name, dimensions and values of each array.
fn edited(checkpoint: &[u8], mut change: impl FnMut(&str, &[usize], &mut [f32])) -> Vec<u8> {
    let mut arrays = Vec::new();
    for (name, tensor) in SafeTensors::deserialize(checkpoint).unwrap().tensors() {
        let mut values = snapshot::floats(tensor.data());
        change(&name, tensor.shape(), &mut values);
        arrays.push((name, tensor, Vec::from_iter(values.into_iter().flat_map(f32::to_le_bytes))));
    }
    let views = arrays.iter().map(|(name, old, bytes)| {
        (name, TensorView::new(old.dtype(), old.shape().to_vec(), bytes).unwrap())
    });
    let (_, header) = SafeTensors::read_metadata(checkpoint).unwrap();
    safetensors::serialize(views, header.metadata().clone()).unwrap()
}
