"""How often the programme statistics' 95% intervals hold the truth: bench_coverage.py [COHORTS]."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.support.coverage import programme_coverage, programme_truth, reader_coverage


def main() -> None:
    cohorts = int(sys.argv[1]) if sys.argv[1:] else 500
    truth = programme_truth(women=600_000)
    whole, sampled = (programme_coverage(truth, cohorts, 3000, kept_share) for kept_share in (1, 0.2))
    crossed, clinical = reader_coverage(cohorts, 8, 200), reader_coverage(cohorts, 8, 1000, read_by=2)
    for titles, first, second in (
        (("Whole cohort", "Case-cohort"), whole, sampled),
        (("All read all", "Clinical"), crossed, clinical),
    ):
        print(f"\n{'':44}{titles[0]:>14}{titles[1]:>14}")
        for name in first:
            print(f"{name:44}{first[name]:14.1%}{second[name]:14.1%}")


if __name__ == "__main__":
    main()
