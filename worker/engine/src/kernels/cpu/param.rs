//! Weights as a matrix whose lanes run over maps, and the solvers' rules on them.

use fearless_simd::prelude::*;

use super::buffer::Buffer;
use super::maps::CYCLES_PER_COPY;
use super::product::Right;
use super::team::Team;
use super::vector::{Vector, lanes, scalars, scalars_mut, splat};
use crate::kernels::Part;
use crate::solver::{BETA1, BETA2, Cue, EPSILON, Rule};

/// The vectors in one task of an update.
const SLAB: usize = 1024;

/// The extent of `[tap][channel][map]`. A map is one of those that have a pixel for each place of
/// the window, and a channel is one of those under it.
#[derive(Clone, Copy, Debug)]
pub struct Matrix {
    pub taps: usize,
    pub channels: usize,
    pub maps: usize,
    /// The vectors of a row that hold maps.
    pub columns: usize,
    /// The vectors from one row to the next. Those beyond `columns` hold nothing of meaning.
    pub stride: usize,
    /// The scalars from one row to the next.
    pub pitch: usize,
}

impl Matrix {
    pub fn new<S: Simd>(taps: usize, channels: usize, maps: usize) -> Matrix {
        let columns = maps.div_ceil(lanes::<S>());
        // Rows that are a multiple of 512 bytes apart would compete for a few sets of the cache.
        let aliases = (columns * lanes::<S>()).is_multiple_of(128);
        let stride = columns + if aliases { 16 / lanes::<S>() } else { 0 };
        Matrix { taps, channels, maps, columns, stride, pitch: stride * lanes::<S>() }
    }

    /// The extent once neighbouring maps are packed into pairs.
    pub fn packed_along(self) -> Matrix {
        let [maps, columns, stride] = [self.maps, self.columns, self.stride].map(|n| n.div_ceil(2));
        Matrix { maps, columns, stride, pitch: self.pitch / self.stride * stride, ..self }
    }

    pub fn rows(self) -> usize {
        self.taps * self.channels
    }

    /// The length in vectors.
    pub fn len(self) -> usize {
        self.rows() * self.stride
    }

    /// `values`, whose rows are like this matrix's, as the right factor of a product.
    pub fn as_right<T>(self, values: &[T]) -> Right<'_, T> {
        Right { values, columns: self.columns, stride: self.stride }
    }

    /// The row and the map of each weight, in PyTorch's order.
    fn places(self) -> impl Iterator<Item = (usize, usize)> {
        let Matrix { taps, channels, maps, .. } = self;
        let row = move |map, channel| (0..taps).map(move |tap| (tap * channels + channel, map));
        (0..maps).flat_map(move |map| (0..channels).flat_map(move |channel| row(map, channel)))
    }
}

pub struct Param<S: Simd> {
    pub matrix: Matrix,
    pub values: Buffer<S>,
    /// `[vector of values][moment]`.
    moments: Buffer<S>,
    rule: Option<Rule>,
}

impl<S: Simd> Param<S> {
    pub fn new(simd: S, matrix: Matrix, rule: Option<Rule>) -> Param<S> {
        let zeros = |copies| Buffer::new(simd, copies * matrix.len());
        Param { matrix, values: zeros(1), moments: zeros(rule.map_or(0, Rule::moments)), rule }
    }

    /// Where `part` of each weight is, in PyTorch's order and in scalars.
    fn places(&self, part: Part) -> impl Iterator<Item = usize> + use<S> {
        let (copies, which) = match part {
            Part::Value => (1, 0),
            Part::Moment(which) => (self.rule.map_or(0, Rule::moments), which),
        };
        let (stride, lanes) = (self.matrix.stride, lanes::<S>());
        let place =
            move |(row, map)| ((row * stride + map / lanes) * copies + which) * lanes + map % lanes;
        self.matrix.places().map(place)
    }

    pub fn write(&mut self, part: Part, values: &[f32]) {
        let places = self.places(part);
        let all = if part == Part::Value { &mut self.values } else { &mut self.moments };
        let all = scalars_mut::<S>(all);
        places.enumerate().for_each(|(index, place)| all[place] = values[index]);
    }

    pub fn read(&self, part: Part) -> Vec<f32> {
        let all = scalars::<S>(if part == Part::Value { &self.values } else { &self.moments });
        self.places(part).map(|place| all[place]).collect()
    }

    pub fn scalars(&self) -> &[f32] {
        scalars::<S>(&self.values)
    }

    /// Divides the weights into slabs of `length` vectors that can learn apart.
    pub fn slabs(&mut self, length: usize) -> impl Iterator<Item = Slab<'_, S>> + Send {
        let rule = self.rule.expect("only weights with a rule get gradients");
        let moments = self.moments.chunks_mut(length * rule.moments());
        let slabs = self.values.chunks_mut(length).zip(moments);
        slabs.map(move |(values, moments)| Slab { values, moments, rule })
    }

    /// Takes one step against the sum of `parts`, which are whole gradients, one after another.
    pub fn learn(&mut self, team: &Team<S>, cue: Cue, parts: &mut [Vector<S>]) {
        let cycles = CYCLES_PER_COPY * parts.len();
        let length = self.values.len();
        let (first, others) = parts.split_at_mut(length);
        team.each(
            cycles,
            self.slabs(SLAB).zip(first.chunks_mut(SLAB)).enumerate(),
            #[inline(always)]
            |(index, (slab, gradient))| {
                for part in others.chunks_exact(length) {
                    for (sum, &term) in gradient.iter_mut().zip(&part[index * SLAB..]) {
                        *sum += term;
                    }
                }
                slab.learn(team.simd, cue, gradient);
            },
        );
    }

    /// Takes one step against a gradient with one number for each map.
    pub fn learn_per_map(&mut self, team: &Team<S>, cue: Cue, gradient: impl Iterator<Item = f64>) {
        let mut vectors = vec![splat(team.simd, 0.0); self.values.len()];
        for (slot, value) in scalars_mut::<S>(&mut vectors).iter_mut().zip(gradient) {
            *slot = value as f32;
        }
        self.learn(team, cue, &mut vectors);
    }
}

/// Some consecutive weights, with their moments.
pub struct Slab<'a, S: Simd> {
    pub values: &'a mut [Vector<S>],
    pub moments: &'a mut [Vector<S>],
    rule: Rule,
}

impl<S: Simd> Slab<'_, S> {
    /// Takes one step against `gradient`.
    #[inline(always)]
    pub fn learn(self, simd: S, cue: Cue, gradient: &[Vector<S>]) {
        let weights = self.values.iter_mut().zip(gradient);
        match self.rule {
            Rule::Adam { decay } => {
                let [beta1, beta2, epsilon] = [BETA1, BETA2, EPSILON].map(|x| x as f32);
                let [fresh1, fresh2] = [BETA1, BETA2].map(|beta| (1.0 - beta) as f32);
                for ((w, &gradient), [m, v]) in weights.zip(self.moments.as_chunks_mut().0) {
                    let g = w.mul_add(decay, gradient);
                    *m = m.mul_add(beta1, g * fresh1);
                    *v = v.mul_add(beta2, g * g * fresh2);
                    *w -= *m * cue.rate / v.sqrt().mul_add(cue.correction, epsilon);
                }
            }
            Rule::Sgd { decay, momentum, boost } => {
                let rate = splat(simd, boost * cue.rate);
                for ((w, &gradient), h) in weights.zip(self.moments) {
                    *h = h.mul_add(momentum, w.mul_add(decay, gradient) * rate);
                    *w -= *h;
                }
            }
        }
    }
}
