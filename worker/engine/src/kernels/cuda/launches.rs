//! The arguments of each fused kernel, field for field as the files in `cu/` declare and explain
//! them. A kernel's items are those of the comment there.

use super::maps::{MapsIn, MapsOut};
use super::memory::{In, Out};
use crate::kernels::Store;

/// The arguments of the kernel whose entry point is `run_NAME`.
///
/// # Safety
///
/// The type must be laid out as the C++ struct of that name, and have an [`Out`] wherever that has.
/// Then any launch is sound, because kernels check every access against its span.
#[allow(unsafe_code)]
pub unsafe trait Kernel {
    const NAME: &'static str;
}

macro_rules! kernels {
    ($($name:ident { $($field:ident: $type:ty),* $(,)? })*) => {
        $(
            #[repr(C)]
            pub struct $name<'a> {
                $(pub $field: $type),*
            }

            #[allow(unsafe_code)]
            // SAFETY: the tests compare the two sizes, and run every kernel through this struct.
            unsafe impl Kernel for $name<'_> {
                const NAME: &'static str = stringify!($name);
            }
        )*

        /// The name of each kernel, and the bytes of its arguments.
        pub const ALL: &[(&str, usize)] = &[$(($name::NAME, size_of::<$name>())),*];
    };
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Step<'a> {
    pub cues: In<'a>,
    pub cursor: In<'a>,
}

#[repr(C)]
pub struct Weights<'a> {
    pub gradient: In<'a>,
    pub value: Out<'a>,
    pub step: Step<'a>,
    pub decay: f32,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Axis {
    pub size: u32,
    pub stride: u32,
    pub before: u32,
}

kernels! {
    // conv.cuh
    Frame { from: MapsIn<'a>, to: MapsOut<'a>, corner: [u32; 2] }
    Finish { from: MapsIn<'a>, bias: In<'a>, to: MapsOut<'a>, corner: [u32; 2], store: Store }

    // dropout.cuh
    Mask {
        from: MapsIn<'a>,
        to: MapsOut<'a>,
        step: Step<'a>,
        threshold: u32,
        scale: f32,
        salt: u32,
        store: Store,
    }

    // feed.cuh
    Fetch {
        pixels: In<'a>,
        labels: In<'a>,
        picks: In<'a>,
        step: Step<'a>,
        input: MapsOut<'a>,
        batch_labels: Out<'a>,
    }
    Centre { mean: In<'a>, x: MapsIn<'a>, y: MapsOut<'a>, store: Store }
    Advance { cursor: Out<'a> }
    CrossEntropy {
        logits: MapsOut<'a>,
        labels: In<'a>,
        step: Step<'a>,
        verdicts: Out<'a>,
        store: Store,
    }
    SquaredError {
        target: MapsIn<'a>,
        output: MapsOut<'a>,
        errors: Out<'a>,
        parts: u32,
        store: Store,
    }
    TotalError { errors: In<'a>, step: Step<'a>, verdicts: Out<'a>, parts: u32, batch: u32 }

    // norm.cuh
    NormMoments { x: MapsIn<'a>, sums: Out<'a> }
    NormStatistics {
        x: MapsIn<'a>,
        totals: In<'a>,
        running_mean: Out<'a>,
        running_variance: Out<'a>,
        scaling: Out<'a>,
        momentum: f32,
        epsilon: f32,
    }
    NormForward {
        x: MapsIn<'a>,
        scaling: In<'a>,
        scale: In<'a>,
        shift: In<'a>,
        y: MapsOut<'a>,
        store: Store,
    }
    NormGradients { x: MapsIn<'a>, dy: MapsIn<'a>, scaling: In<'a>, sums: Out<'a> }
    NormBackward {
        dy: MapsIn<'a>,
        scaling: In<'a>,
        scale: In<'a>,
        d_shift: In<'a>,
        d_scale: In<'a>,
        x: MapsOut<'a>,
        store: Store,
    }

    // resample.cuh
    PoolForward {
        x: MapsIn<'a>,
        y: MapsOut<'a>,
        winners: Out<'a>,
        window: [Axis; 2],
        store: Store,
    }
    PoolBackward {
        dy: MapsIn<'a>,
        winners: In<'a>,
        x: MapsOut<'a>,
        window: [Axis; 2],
        store: Store,
    }
    AverageForward { x: MapsIn<'a>, y: MapsOut<'a>, window: [Axis; 2], store: Store }
    AverageBackward { dy: MapsIn<'a>, x: MapsOut<'a>, window: [Axis; 2], store: Store }
    UpsampleForward { x: MapsIn<'a>, y: MapsOut<'a>, factors: [u32; 2], store: Store }
    UpsampleBackward { dy: MapsIn<'a>, x: MapsOut<'a>, factors: [u32; 2], store: Store }

    // solver.cuh
    Adam {
        weights: Weights<'a>,
        mean: Out<'a>,
        square: Out<'a>,
        mean_share: f32,
        square_share: f32,
        epsilon: f32,
    }
    Sgd { weights: Weights<'a>, history: Out<'a>, momentum: f32, boost: f32 }

    // sums.cuh
    Fold { from: In<'a>, to: Out<'a> }
}
