"""Prints the p-values that the signed-rank test is checked against, as SciPy computes them.

usage: wilcoxon_cases.py > coordinator/tests/fixtures/wilcoxon.jsonl

The sizes lie on both sides of each point at which SciPy changes its method.
"""

import json
import random

from scipy.stats import wilcoxon


def main() -> None:
    draws = random.Random(0)
    for size in (2, 5, 6, 8, 13, 14, 20, 50, 51, 80):
        distinct = [rank * draws.choice((1, 1, -1)) for rank in range(1, size + 1)]
        tied = [draws.choice((-2, -1, 1, 2, 3, 4)) for _ in range(size)]
        for differences in (distinct, [0, *distinct[1:]], tied, [0, *tied[1:]]):
            p_value = float(wilcoxon(differences).pvalue)
            print(json.dumps([p_value, differences], separators=(",", ":")))


if __name__ == "__main__":
    main()
