//! The move of Yang and Deb's cuckoo search. The worst nests are rebuilt at random, and each
//! other tries
//!
//! `x + alpha·L·(x − g)`,
//!
//! where `L` is a Lévy step for each number, by Mantegna's method: `σ·N / |N'|^(1/beta)`.

use std::f64::consts::FRAC_PI_2;

use libm::{pow, sin, tgamma};
use swarmtune_shared::random::Random;
use swarmtune_shared::space::{Position, Space};
use swarmtune_shared::spec::Cuckoo;

use super::{Dice, Particle};

pub(super) fn step(
    nests: &mut [Particle],
    best: &Position,
    space: &Space,
    cuckoo: Cuckoo,
    random: &mut Random,
) {
    // The sort is stable, so of two equal nests the later is the worse.
    let mut ranked: Vec<usize> = (0..nests.len()).collect();
    ranked.sort_by(|&a, &b| nests[a].rank().total_cmp(&nests[b].rank()));
    let kept = nests.len() - (cuckoo.abandon * nests.len() as f64).round() as usize;
    for (place, index) in ranked.into_iter().enumerate() {
        if place < kept {
            fly(&mut nests[index], best, space, cuckoo, random);
        } else {
            nests[index].redraw(space, random);
        }
    }
}

fn fly(nest: &mut Particle, best: &Position, space: &Space, cuckoo: Cuckoo, dice: &mut impl Dice) {
    let Cuckoo { alpha, beta, .. } = cuckoo;
    let sigma = sigma(beta);
    // The floor keeps a draw of exactly zero from making the step infinite.
    let mut levy = || sigma * dice.normal() / pow(dice.normal().abs().max(1e-100), 1.0 / beta);
    let steps = nest.way_to(best, space).into_iter().map(|way| alpha * levy() * -way);
    nest.advance(steps.collect(), space);
}

fn sigma(beta: f64) -> f64 {
    let above = tgamma(1.0 + beta) * sin(FRAC_PI_2 * beta);
    let below = tgamma((1.0 + beta) / 2.0) * beta * pow(2.0, (beta - 1.0) / 2.0);
    pow(above / below, 1.0 / beta)
}

#[cfg(test)]
mod tests {
    use swarmtune_shared::random::Seed;

    use super::*;
    use crate::search::example::{assert_near, layers, script, seated, space};

    const CUCKOO: Cuckoo = Cuckoo { beta: 1.5, abandon: 0.25, alpha: 0.8 };

    #[test]
    fn a_nest_takes_a_levy_step_scaled_by_its_distance_from_the_best() {
        let mut nest = seated(&[[3.0, 40.0]], Some(1.0));
        fly(
            &mut nest,
            &layers(&[[4.0, 60.0]]),
            &space(),
            CUCKOO,
            &mut script([2.0, -8.0, -1.0, 1.0]),
        );
        // σ is 0.6965745 and 8^(2/3) is 4: 3 + 0.8 * (2σ / 4) * -1, and 40 + 0.8 * -σ * -20.
        assert_near(&nest.position, &[[2.721_370, 51.145_192]]);
    }

    #[test]
    fn the_worst_nests_are_rebuilt() {
        let fitness = [Some(3.0), None, Some(1.0), Some(3.0), Some(2.0), Some(0.0), Some(1.0)];
        let mut nests = fitness.map(|fitness| seated(&[[3.0, 40.0]], fitness));
        step(&mut nests, &layers(&[[4.0, 60.0]]), &space(), CUCKOO, &mut Seed(0).stream());
        // A quarter of 7 rounds to 2: the failure, and the later of the two worst.
        assert_eq!(
            nests.map(|nest| nest.seat.is_none()),
            [false, true, false, true, false, false, false]
        );
    }
}
