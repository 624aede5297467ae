//! The move of Yang's bat algorithm, with constant loudness and pulse rate:
//!
//! `f = f_min + (f_max − f_min)·u`, `v ← v + (g − x)·f`, and the bat tries `x + v`,
//!
//! or, if `u > pulse_rate`, a place right beside the best `g`. The pull is often printed as
//! `(x − g)`, which would push away from the best.

use swarmtune_shared::space::{Position, Space};
use swarmtune_shared::spec::Bat;

use super::{Dice, Particle, Seat};

/// The deviation of a step around the best, as a share of each range.
const LOCAL_STEP: f64 = 0.001;

pub(super) fn step(
    bat: &mut Particle,
    best: &Position,
    space: &Space,
    settings: Bat,
    dice: &mut impl Dice,
) {
    let frequency = settings.f_min + (settings.f_max - settings.f_min) * dice.unit();
    let steps =
        bat.velocity.numbers().zip(bat.way_to(best, space)).map(|(v, way)| v + way * frequency);
    bat.advance(steps.collect(), space);
    if dice.unit() > settings.pulse_rate {
        bat.position = space.align(best, &bat.position);
        let axes = space.axes(&bat.position);
        for (x, axis) in bat.position.numbers_mut().zip(axes) {
            *x = (*x + LOCAL_STEP * axis.width() * dice.normal()).clamp(axis.min, axis.max);
        }
    }
}

/// Whether a bat leaves `seat` for the place that it `tried`.
pub(super) fn accepts(seat: &Seat, tried: &Seat, settings: Bat, dice: &mut impl Dice) -> bool {
    dice.unit() < settings.loudness && tried.rank() <= seat.rank()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::search::example::{assert_near, layers, script, seated, space};

    const BAT: Bat = Bat { f_min: 0.25, f_max: 1.25, loudness: 0.5, pulse_rate: 0.5 };

    fn moved(dice: &mut impl Dice) -> Particle {
        let mut bat = seated(&[[3.0, 40.0], [5.0, 80.0]], Some(1.0));
        bat.velocity = layers(&[[0.5, -4.0], [0.0, 10.0]]);
        step(&mut bat, &layers(&[[4.0, 60.0]]), &space(), BAT, dice);
        bat
    }

    #[test]
    fn a_bat_flies_toward_the_best() {
        // f is 0.5, so v gains (0.5, 10) and (-2.5, -40).
        let bat = moved(&mut script([0.25, 0.4]));
        assert_eq!(bat.velocity, layers(&[[1.0, 6.0], [-2.5, -30.0]]));
        assert_eq!(bat.position, layers(&[[4.0, 46.0], [2.5, 50.0]]));
    }

    #[test]
    fn without_a_pulse_it_tries_a_place_beside_the_best() {
        // 4 + 0.001 * 3 * 2 and 60 - 0.001 * 80. The layer that the best lacks lands on the walls.
        let bat = moved(&mut script([0.25, 0.6, 2.0, -1.0, 1.0, 1.0]));
        assert_near(&bat.position, &[[4.006, 59.92], [2.0, 20.0]]);
    }

    #[test]
    fn it_settles_only_if_it_is_loud_and_no_worse() {
        let at = |fitness| seated(&[], fitness).seat.unwrap();
        let settles = |fitness, u| accepts(&at(Some(1.0)), &at(fitness), BAT, &mut script([u]));
        assert!(settles(Some(1.0), 0.4));
        assert!(!settles(Some(0.5), 0.6) && !settles(Some(1.5), 0.4) && !settles(None, 0.4));
    }
}
