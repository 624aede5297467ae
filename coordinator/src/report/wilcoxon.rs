//! Wilcoxon's signed-rank test, two-sided, with the choices of `scipy.stats.wilcoxon`'s defaults.

/// Up to this many pairs, the p-value is exact.
const EXACT: usize = 50;
/// With ties or zeros, SciPy is exact only up to this many.
const EXACT_WITH_TIES: usize = 13;

/// The chance of paired `differences` at least this lopsided, if each were as likely to have the
/// other sign. Zeros are left out, and if all are zero it is 1.
pub fn signed_rank_test(differences: &[f64]) -> f64 {
    let mut sorted: Vec<f64> = differences.iter().copied().filter(|&d| d != 0.0).collect();
    sorted.sort_by(|a, b| a.abs().total_cmp(&b.abs()));
    // Ties share the mean of their ranks. Doubled, all ranks are whole.
    let (mut ranks, mut is_plain) = (Vec::new(), sorted.len() == differences.len());
    for ties in sorted.chunk_by(|a, b| a.abs() == b.abs()) {
        ranks.extend(std::iter::repeat_n(2 * ranks.len() + ties.len() + 1, ties.len()));
        is_plain &= ties.len() == 1;
    }
    let total: usize = ranks.iter().sum();
    let positive: usize =
        ranks.iter().zip(&sorted).filter(|(_, d)| **d > 0.0).map(|(rank, _)| rank).sum();
    let smaller = positive.min(total - positive);

    if ranks.is_empty() || differences.len() <= if is_plain { EXACT } else { EXACT_WITH_TIES } {
        // The chance of each sum up to `smaller`, as each rank in turn is added or not.
        let mut chances = vec![0.0; smaller + 1];
        chances[0] = 1.0;
        for rank in ranks {
            for sum in (0..=smaller).rev() {
                let added = sum.checked_sub(rank).map_or(0.0, |before| chances[before]);
                chances[sum] = (chances[sum] + added) / 2.0;
            }
        }
        (2.0 * chances.iter().sum::<f64>()).min(1.0)
    } else {
        // The normal approximation, with no correction for continuity.
        let variance: f64 = ranks.iter().map(|&rank| (rank * rank) as f64 / 4.0).sum();
        libm::erfc((total as f64 / 2.0 - smaller as f64) / (2.0 * variance).sqrt())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn six_wins_out_of_six_are_two_in_sixty_four() {
        assert_eq!(signed_rank_test(&[1.0, 2.0, 3.0, 4.0, 5.0, 6.0]), 2.0 / 64.0);
        assert_eq!(signed_rank_test(&[0.0; 20]), 1.0);
    }

    /// `scripts/wilcoxon_cases.py` writes the cases.
    #[test]
    fn p_values_equal_scipys() {
        let cases = include_str!("../../tests/fixtures/wilcoxon.jsonl").lines();
        let cases: Vec<(f64, Vec<f64>)> =
            cases.map(|line| serde_json::from_str(line).unwrap()).collect();
        assert!(cases.len() >= 40);
        for (expected, differences) in cases {
            let found = signed_rank_test(&differences);
            assert!(
                (found / expected - 1.0).abs() < 1e-9,
                "{differences:?}: {found}, not {expected}"
            );
        }
    }
}
