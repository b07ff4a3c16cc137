"""A simulated double-read screening programme whose truth is known."""

import numpy as np
import polars as pl

ROUNDS = 3


def simulated_programme(women, seed=0, yearly_hazard=0.02):
    """One row for each yearly screen, with its outcomes, scores and three readers' calls.

    `risk_1y` to `risk_5y` are the true risks, and `onset` is the time of the cancer even if it was censored.
    A woman's texture raises all her scores and recalls. Detection scores also run higher in group B.
    """
    random = np.random.default_rng(seed)
    frailty, texture, in_b = random.normal(size=women), random.normal(size=women), random.random(women) < 0.3
    hazard = yearly_hazard * np.exp(0.8 * frailty - 0.32)
    onset, end = random.exponential(1 / hazard), random.uniform(ROUNDS, 10, women)
    clinical = 4 * yearly_hazard * np.exp(0.2 * frailty + 0.25 * random.normal(size=women))
    density = np.digitize(0.4 * frailty + random.normal(size=women), [-1.3, 0, 1.3])
    woman, year = np.nonzero(onset[:, None] > np.arange(ROUNDS))
    to_cancer, followed, screens = onset[woman] - year, end[woman] - year, len(woman)

    signs = 3 * np.clip(1.2 - to_cancer, 0, None) * (to_cancer < 1)
    seen = signs + 0.5 * texture[woman] + 0.4 * random.normal(size=screens)
    first, second, third = seen + 0.6 * random.normal(size=(3, screens)) > 1.3
    suspicion = 0.6 * seen + 0.4 * signs + 0.6 * in_b[woman] + 0.7 * random.normal(size=screens)
    return pl.DataFrame(
        {
            "woman": woman,
            "year": year,
            "onset": to_cancer,
            "cancer": (to_cancer < 1).astype(int),
            "years_to_cancer": np.where(to_cancer < followed, to_cancer, 100),
            "years_to_last_followup": np.minimum(to_cancer, followed),
            "first": first,
            "second": second,
            "third": third,
            "recalled": np.where(first == second, first, third).astype(int),
            "group": np.where(in_b[woman], "B", "A"),
            "density": np.array([*"abcd"])[density[woman]],
            "detection_score": 1 / (1 + np.exp(2 - suspicion)),
            "clinical_risk_5y": np.minimum(clinical[woman], 0.99),
            **{f"risk_{years}y": -np.expm1(-hazard[woman] * years) for years in range(1, 6)},
        }
    ).with_columns(patient_id=pl.format("P{}", "woman"), exam_id=pl.format("P{}-{}", "woman", "year"))


def outcomes_of(screens, *extra):
    times = ("years_to_cancer", "years_to_last_followup")
    return screens.select("patient_id", "exam_id", "cancer", *times, "recalled", "group", "density", *extra)


def scores_of(screens, *extra):
    return screens.select("patient_id", "exam_id", "detection_score", "^risk_.y$", *extra)


def readings_of(screens):
    """The third reader is recorded, as the arbiter, only where the first two disagreed."""
    disputed = screens.filter(pl.col("first") != pl.col("second"))
    parts = (("first", "first", screens), ("second", "second", screens), ("arbiter", "third", disputed))
    return pl.concat(
        rows.select(
            "patient_id",
            "exam_id",
            reader_id=pl.format("R{}", (pl.col("woman") + number) % 6),
            role=pl.lit(role),
            recall=pl.col(call).cast(int),
        )
        for number, (role, call, rows) in enumerate(parts)
    )


def case_cohort(screens, kept_share, seed=0):
    """Every woman with a cancer and a random share of the others, with the weight of each."""
    chosen = np.random.default_rng(seed).random(screens["woman"].max() + 1) < kept_share
    is_case = pl.col("years_to_cancer") < 100
    weighted = screens.with_columns(weight=pl.when(is_case).then(1.0).otherwise(1 / kept_share))
    return weighted.filter(is_case | pl.Series(chosen[screens["woman"].to_numpy()]))
