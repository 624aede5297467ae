//! Weights as tensors, and the solvers' rules as tensor arithmetic.

use candle_core::Tensor;

use crate::error::Result;
use crate::kernels::Part;
use crate::solver::{BETA1, BETA2, Cue, EPSILON, Rule};

pub struct Param {
    pub value: Tensor,
    moments: Vec<Tensor>,
    rule: Option<Rule>,
}

impl Param {
    pub fn new(zeros: Tensor, rule: Option<Rule>) -> Param {
        Param { moments: vec![zeros.clone(); rule.map_or(0, Rule::moments)], value: zeros, rule }
    }

    pub fn get(&self, part: Part) -> &Tensor {
        match part {
            Part::Value => &self.value,
            Part::Moment(which) => &self.moments[which],
        }
    }

    pub fn set(&mut self, part: Part, values: Tensor) {
        match part {
            Part::Value => self.value = values,
            Part::Moment(which) => self.moments[which] = values,
        }
    }

    /// Takes one step against `gradient`.
    pub fn learn(&mut self, gradient: &Tensor, cue: Cue) -> Result<()> {
        let Some(rule @ (Rule::Adam { decay } | Rule::Sgd { decay, .. })) = self.rule else {
            return Ok(());
        };
        let g = (gradient + (&self.value * f64::from(decay))?)?;
        let rate = f64::from(cue.rate);
        let change = match rule {
            Rule::Adam { .. } => {
                let m = ((&self.moments[0] * BETA1)? + (&g * (1.0 - BETA1))?)?;
                let v = ((&self.moments[1] * BETA2)? + (g.sqr()? * (1.0 - BETA2))?)?;
                let change = ((&m * rate)? / v.sqrt()?.affine(cue.correction.into(), EPSILON)?)?;
                self.moments = vec![m, v];
                change
            }
            Rule::Sgd { momentum, boost, .. } => {
                let kept = (&self.moments[0] * f64::from(momentum))?;
                self.moments[0] = (kept + (g * (f64::from(boost) * rate))?)?;
                self.moments[0].clone()
            }
        };
        self.value = (&self.value - change)?;
        Ok(())
    }
}
