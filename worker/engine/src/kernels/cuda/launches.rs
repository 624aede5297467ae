//! The arguments of each fused kernel, field for field as the files in `cu/` declare and explain
//! them. A kernel's items are those of the comment there.

use super::maps::{Divisor, Element, MapsIn, MapsOut};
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

/// How many arrays one launch of [`Learn`] can move.
pub const UPDATES: usize = 12;

#[derive(Default)]
#[repr(C)]
pub struct Table<'a> {
    pub memory: In<'a>,
    pub element: Element,
}

#[derive(Default)]
#[repr(C)]
pub struct Update<'a> {
    pub gradient: Table<'a>,
    pub value: Out<'a>,
    pub moments: [Out<'a>; 2],
    pub rounded: Out<'a>,
    pub decay: f32,
    pub momentum: f32,
    pub boost: f32,
}

#[repr(C)]
pub struct Outlet<'a> {
    pub bias: In<'a>,
    pub to: MapsOut<'a>,
    pub store: Store,
}

#[repr(C)]
pub struct Ledger<'a> {
    pub now: In<'a>,
    pub verdicts: Out<'a>,
    pub cursor: Out<'a>,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Axis {
    pub size: u32,
    pub before: u32,
    pub stride: Divisor,
}

kernels! {
    // conv.cuh
    Finish { product: MapsIn<'a>, outlet: Outlet<'a> }
    Unfold {
        covered: MapsIn<'a>,
        patches: MapsOut<'a>,
        window: [Axis; 2],
        taps: Divisor,
        taps_in_a_row: Divisor,
    }
    Refold { patches: MapsIn<'a>, outlet: Outlet<'a>, window: [Axis; 2], pitch: u32 }

    // dropout.cuh
    Mask {
        from: MapsIn<'a>,
        to: MapsOut<'a>,
        now: In<'a>,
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
        cues: In<'a>,
        cursor: In<'a>,
        input: MapsOut<'a>,
        batch_labels: Out<'a>,
        now: Out<'a>,
    }
    Centre { mean: In<'a>, x: MapsIn<'a>, y: MapsOut<'a>, store: Store }
    CrossEntropy { logits: MapsOut<'a>, labels: In<'a>, ledger: Ledger<'a>, store: Store }
    SquaredError {
        target: MapsIn<'a>,
        output: MapsOut<'a>,
        errors: Out<'a>,
        parts: u32,
        store: Store,
    }
    TotalError { errors: In<'a>, ledger: Ledger<'a>, parts: u32, batch: u32 }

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
    UpsampleForward { x: MapsIn<'a>, y: MapsOut<'a>, factors: [Divisor; 2], store: Store }
    UpsampleBackward { dy: MapsIn<'a>, x: MapsOut<'a>, factors: [Divisor; 2], store: Store }

    // solver.cuh
    Learn {
        updates: [Update<'a>; UPDATES],
        now: In<'a>,
        verdicts: Out<'a>,
        batch: u32,
        mean_share: f32,
        square_share: f32,
        epsilon: f32,
    }

    // sums.cuh
    Fold { from: Table<'a>, to: Out<'a> }
}
