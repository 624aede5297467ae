//! The move of Yang's firefly algorithm. For each brighter firefly `j`, dimmest first,
//!
//! `x ← x + beta0·exp(−gamma·d²)·(x_j − x) + alpha·(u − ½)`,
//!
//! where `x_j` is where `j` was evaluated. The distance `d` and the random step are measured in
//! shares of each range. The brightest takes only the random step.

use swarmtune_shared::space::{Axis, Position, Space};
use swarmtune_shared::spec::Firefly;

use super::{Dice, Particle};

pub(super) fn step(flies: &mut [Particle], space: &Space, firefly: Firefly, dice: &mut impl Dice) {
    let mut lights: Vec<(f64, Position)> =
        flies.iter().map(|f| (f.rank(), f.origin().clone())).collect();
    lights.sort_by(|a, b| b.0.total_cmp(&a.0));
    for fly in flies {
        let axes = space.axes(fly.origin());
        // How far it has come from its origin, for each number.
        let mut steps = vec![0.0; axes.len()];
        let brighter = &lights[lights.partition_point(|light| light.0 >= fly.rank())..];
        for (_, light) in brighter {
            approach(&mut steps, &fly.way_to(light, space), &axes, firefly);
            wander(&mut steps, &axes, firefly, dice);
        }
        if brighter.is_empty() {
            wander(&mut steps, &axes, firefly, dice);
        }
        fly.advance(steps, space);
    }
}

/// Takes `steps` part of the way that is left to `way`.
fn approach(steps: &mut [f64], way: &[f64], axes: &[Axis], firefly: Firefly) {
    let gaps = steps.iter().zip(way).zip(axes).filter(|(_, axis)| axis.width() > 0.0);
    let shares = gaps.map(|((step, way), axis)| (way - step) / axis.width());
    let squared_distance: f64 = shares.map(|share| share * share).sum();
    let attraction = firefly.beta0 * libm::exp(-firefly.gamma * squared_distance);
    steps.iter_mut().zip(way).for_each(|(step, way)| *step += attraction * (way - *step));
}

fn wander(steps: &mut [f64], axes: &[Axis], firefly: Firefly, dice: &mut impl Dice) {
    for (step, axis) in steps.iter_mut().zip(axes) {
        *step += firefly.alpha * (dice.unit() - 0.5) * axis.width();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::search::example::{assert_near, script, seated, space};

    #[test]
    fn a_firefly_goes_to_each_brighter_one_in_turn() {
        // A firefly half a range away pulls with exp(-ln 16 / 4) = 1/2, and one a whole range
        // away with 1/16.
        let firefly = Firefly { gamma: 16.0_f64.ln(), beta0: 1.0, alpha: 0.2 };
        let mut flies = [
            seated(&[[2.0, 20.0]], None),
            seated(&[[5.0, 40.0]], Some(1.0)),
            seated(&[[2.0, 60.0]], Some(2.0)),
        ];
        let mut dice = script([0.5, 0.5, 0.5, 1.0, 0.0, 0.75, 0.5, 0.5]);
        step(&mut flies, &space(), firefly, &mut dice);
        // Half way to the third is (2, 40). From there 1/16 of the way to the second, and 8 maps
        // at random.
        assert_near(&flies[0].position, &[[2.1875, 48.0]]);
        // The brightest only wanders, by -0.1 * 3 and 0.05 * 80.
        assert_near(&flies[1].position, &[[4.7, 44.0]]);
        // d² is 1 + 1/16, so the pull is 16^-1.0625 = 0.052556.
        assert_near(&flies[2].position, &[[2.157_668, 58.948_879]]);
        assert_eq!(dice.0.len(), 0);
    }
}
