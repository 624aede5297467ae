//! Describes a convolution and its epilogue to cuDNN. Attributes go by their numbers, and the
//! comments give their names.

use super::backend::{ConvolutionMode, DataType, Descriptor, Kind, PointwiseMode};
use super::backend::{Reference, Refusal, set};
use crate::kernels::cuda::maps::{Element, Extent};
use crate::kernels::cuda::product::{Convolution, Epilogue, Pass};

const FLOAT: DataType = DataType(0);
const BFLOAT16: DataType = DataType(9);
const CROSS_CORRELATION: ConvolutionMode = ConvolutionMode(1);
const ADD: PointwiseMode = PointwiseMode(0);
const RELU: PointwiseMode = PointwiseMode(100);

/// The ids of the tensors that are in memory, in the order of `Product::addresses`.
pub const IDS: [i64; 4] = [0, 1, BIAS, RESULT];
const BIAS: i64 = 2;
const RESULT: i64 = 3;

/// Operations, and all that they refer to.
#[derive(Default)]
pub struct Graph {
    pub operations: Vec<Reference>,
    parts: Vec<Descriptor>,
}

impl Graph {
    pub fn new(convolution: Convolution, pass: Pass, epilogue: Epilogue) -> Result<Graph, Refusal> {
        let mut graph = Graph::default();
        let Convolution { filter, covered, places, stride, before, after } = convolution;
        let ([first, second], result) = pass.roles(filter, covered, places);
        let (first, second) = (graph.tensor(IDS[0], first)?, graph.tensor(IDS[1], second)?);
        let modes: &[_] = match epilogue {
            Epilogue::Nothing => &[],
            Epilogue::Bias => &[ADD],
            Epilogue::BiasAndRelu => &[ADD, RELU],
        };
        // The ids count down to that of the result.
        let mut ids = (RESULT..=RESULT + modes.len() as i64).rev();
        let mut output = |graph: &mut Graph| graph.tensor(ids.next().unwrap_or(RESULT), result);
        let mut last = output(&mut graph)?;

        let [stride, before, after] = [stride, before, after].map(|pair| pair.map(i64::from));
        let window = graph.keep(Descriptor::new(
            Kind::Convolution,
            &[
                set(106, &[2_i64]),             // SPATIAL_DIMS
                set(100, &[FLOAT]),             // COMP_TYPE
                set(101, &[CROSS_CORRELATION]), // CONV_MODE
                set(102, &[1_i64, 1]),          // DILATIONS
                set(103, &stride),              // FILTER_STRIDES
                set(104, &after),               // POST_PADDINGS
                set(105, &before),              // PRE_PADDINGS
            ],
        )?);
        // Each operation numbers these in a row: ALPHA, BETA, CONV_DESC, W, X and Y.
        let (kind, base, [w, x, y]) = match pass {
            Pass::Gather => (Kind::Forward, 700, [first, second, last]),
            Pass::Scatter => (Kind::DataGradient, 706, [first, last, second]),
            Pass::Correlate => (Kind::FilterGradient, 712, [last, first, second]),
        };
        let values = [set(base, &[1_f32]), set(base + 1, &[0_f32]), set(base + 2, &window)];
        let tensors = [set(base + 3, &w), set(base + 4, &x), set(base + 5, &y)];
        graph.push(Descriptor::new(kind, &Vec::from_iter(values.into_iter().chain(tensors)))?);

        for &mode in modes {
            // MODE and MATH_PREC.
            let how = Descriptor::new(Kind::Pointwise, &[set(0, &[mode]), set(1, &[FLOAT])])?;
            let (how, next) = (graph.keep(how), output(&mut graph)?);
            let bias =
                (mode == ADD).then(|| graph.tensor(BIAS, result.of_one_pixel())).transpose()?;
            // PW_DESCRIPTOR, XDESC, YDESC and BDESC.
            let mut attributes = vec![set(750, &how), set(751, &last), set(753, &next)];
            attributes.extend(bias.as_ref().map(|bias| set(752, bias)));
            graph.push(Descriptor::new(Kind::PointwiseOperation, &attributes)?);
            last = next;
        }
        Ok(graph)
    }

    pub fn keep(&mut self, part: Descriptor) -> [Reference; 1] {
        let reference = part.reference();
        self.parts.push(part);
        reference
    }

    fn push(&mut self, operation: Descriptor) {
        let reference = self.keep(operation);
        self.operations.extend(reference);
    }

    /// One whose id is above that of the result only passes between operations.
    fn tensor(&mut self, id: i64, extent: Extent) -> Result<[Reference; 1], Refusal> {
        // cuDNN takes dimensions in this order whatever the layout.
        let sizes = [extent.images, extent.lanes(), extent.height, extent.width].map(i64::from);
        let [_, lanes, height, width] = sizes;
        let is_virtual = id > RESULT;
        let element = if is_virtual || extent.element == Element::F32 { FLOAT } else { BFLOAT16 };
        Ok(self.keep(Descriptor::new(
            Kind::Tensor,
            &[
                set(900, &[16_i64]),                                          // BYTE_ALIGNMENT
                set(901, &[element]),                                         // DATA_TYPE
                set(902, &sizes),                                             // DIMENSIONS
                set(903, &[height * width * lanes, 1, width * lanes, lanes]), // STRIDES
                set(906, &[id]),                                              // UNIQUE_ID
                set(907, &[is_virtual]),                                      // IS_VIRTUAL
            ],
        )?))
    }
}

/// The parts go in the opposite order to that in which they were made.
impl Drop for Graph {
    fn drop(&mut self) {
        self.parts.reverse();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kernels::cuda::tests::random_convolutions;

    /// Descriptors live on the host, so this asks the real library and needs no GPU.
    #[test]
    fn cudnn_accepts_each_pass_of_each_layer_and_no_other_output() {
        for convolution in random_convolutions(300) {
            for pass in [Pass::Scatter, Pass::Correlate] {
                Graph::new(convolution, pass, Epilogue::Nothing).unwrap();
            }
            for epilogue in [Epilogue::Nothing, Epilogue::Bias, Epilogue::BiasAndRelu] {
                Graph::new(convolution, Pass::Gather, epilogue).unwrap();
            }
            let mut wrong = convolution;
            wrong.places.height += 1;
            assert!(Graph::new(wrong, Pass::Gather, Epilogue::Nothing).is_err(), "{wrong:?}");
        }
    }
}
