"""Mirai's method on phantoms whose true hazard is known. It resumes if stopped.

python recipes/prove_risk.py FOLDER
"""

import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
from torch import stack

import mammocast
from mammocast.cli.common import progress_bar
from mammocast.cohort.risk_factors import RiskFactors
from mammocast.datasets.risk_cohort import RiskCohort, read_risk_cohort
from mammocast.exams.grouping import in_time_order
from mammocast.exams.pixels.mammogram import load_mammogram
from mammocast.files import read_csv_columns
from mammocast.models.tasks import RISK_COLUMNS
from mammocast.phantom.risk_cohort import write_risk_cohort
from mammocast.risk.explanation import EncodedView
from mammocast.risk.model import RiskModel
from mammocast.risk.views import PreparedView
from mammocast.stats.bootstrap import Statistic, bootstrap
from mammocast.stats.calibration import observed_over_expected_statistic
from mammocast.stats.concordance import uno_c_statistic
from mammocast.stats.device_identity import device_identity_statistic
from mammocast.stats.risk_labels import risk_labels

PATIENTS = {"training": 5000, "held-out": 2000}
SEEDS = range(3)
VARIANTS = {"full": {}, "no adversary": {"without": "adversary"}, "no priors": {"priors": 0}}
FACTORS = {
    "given": lambda factors: factors,
    "partly given": lambda factors: RiskFactors(
        history={"family_history": factors.history["family_history"]}
    ),
    "absent": lambda _: None,
}
MASK_PIXELS = 16
MASKED_EXAMS = 500


def shuffled(cohort: RiskCohort, seed: int) -> RiskCohort:
    followed = [one for one in cohort.exams if one.has_outcome]
    donors = [followed[at] for at in np.random.default_rng(seed).permutation(len(followed))]
    exams = [
        replace(one, years_to_cancer=donor.years_to_cancer, years_followed=donor.years_followed)
        for one, donor in zip(followed, donors, strict=True)
    ]
    return replace(cohort, exams=tuple(exams))


class HeldOut:
    """Each picture is decoded once, and encoded once for all the models that share an encoder."""

    def __init__(self, folder: Path, model: RiskModel) -> None:
        exams = read_risk_cohort(folder, progress=progress_bar).exams
        self.exams = [exams[at] for at in in_time_order([one.exam.identity for one in exams])]
        self.views = [
            [model.reader.prepare(load_mammogram(image)) for image in one.exam.images]
            for one in progress_bar(self.exams, "decoding", len(exams))
        ]
        self.followed = followed = [one for one in self.exams if one.has_outcome]
        self.labels = risk_labels(
            [one.years_to_cancer for one in followed], [one.years_followed for one in followed]
        )
        truth = {
            row[0]: row[1:] for row in read_csv_columns(folder / "true_risks.csv", ("exam_id", *RISK_COLUMNS))
        }
        self.true_risks = np.array([truth[one.exam.identity.exam_id] for one in followed], float)

    def encode(self, model: RiskModel) -> None:
        # Allocated beforehand, since small tensors kept between large passing ones fragment the heap.
        *parts, grid = model.encode(self.views[0])[0]
        self.encoded = [
            [EncodedView(*(one.clone() for one in parts), grid) for _ in four] for four in self.views
        ]
        for four, slots in progress_bar(
            zip(self.views, self.encoded, strict=True), "encoding", len(self.views)
        ):
            for view, slot in zip(model.encode(four), slots, strict=True):
                for kept, part in zip(slot[:-1], view, strict=False):
                    kept.copy_(part)

    def cases(self, model: RiskModel) -> Iterator[tuple]:
        history = model.new_history()
        for one, views, encoded in zip(self.exams, self.views, self.encoded, strict=True):
            priors = history.add(one.exam.identity, stack([view.features for view in encoded]))
            if one.has_outcome:
                yield views, encoded, one.factors, priors

    def risks(self, model: RiskModel, factors: str) -> np.ndarray:
        return np.array(
            [
                model.aggregate(views, encoded, FACTORS[factors](known), priors).by_year
                for views, encoded, known, priors in self.cases(model)
            ]
        )

    def falls_when_masked(self, model: RiskModel) -> dict[str, np.ndarray]:
        """The hottest square of the exam, or a random one in the same breast, is filled with fat."""
        rng, falls = np.random.default_rng(0), defaultdict(list)
        for _, (views, encoded, _, priors) in zip(range(MASKED_EXAMS), self.cases(model), strict=False):
            risk = model.aggregate(views, encoded, None, priors)
            heats = np.stack([view.heat for view in risk.views])
            at, y, x = np.unravel_index(heats.argmax(), heats.shape)
            view, size = views[at], np.array(views[at].pixels.shape)
            x = heats.shape[2] - 1 - x if view.is_mirrored else x
            centres = {
                "hottest": (np.array([y, x]) + 0.5) * size / heats.shape[1:],
                "random": rng.choice(np.argwhere(view.pixels > 0)),
            }
            for name, centre in centres.items():
                changed: list[EncodedView] = [*encoded]
                (changed[at],) = model.encode([masked(view, centre)])
                falls[name].append(
                    risk.by_year[-1] - model.aggregate(views, changed, None, priors).by_year[-1]
                )
        return {name: np.array(values) for name, values in falls.items()}


def masked(view: PreparedView, centre: np.ndarray) -> PreparedView:
    pixels = view.pixels.copy()
    top, left = np.maximum(centre - MASK_PIXELS / 2, 0).round().astype(int)
    square = pixels[top : top + MASK_PIXELS, left : left + MASK_PIXELS]
    square[square > 0] = np.quantile(pixels[pixels > 0], 0.3)
    return replace(view, pixels=pixels)


def mean_of(statistics: Sequence[Statistic]) -> Statistic:
    return replace(
        statistics[0], weighted=lambda weights: float(np.mean([one.weighted(weights) for one in statistics]))
    )


def show(
    title: str, by_seed: dict[str, list[Statistic]], differences: Sequence[tuple[str, str]] = ()
) -> None:
    """The mean over seeds with its interval over patients, and then each seed."""
    results = bootstrap({name: mean_of(statistics) for name, statistics in by_seed.items()})
    seeds = {name: np.array([one.value() for one in statistics]) for name, statistics in by_seed.items()}
    rows = [(name, results[name].estimate(), seeds[name]) for name in by_seed]
    rows += [(f"{a} minus {b}", results[a].minus(results[b]), seeds[a] - seeds[b]) for a, b in differences]
    print(title)
    for name, found, each in rows:
        print(f"  {name}: {found.value:.3f} ({found.low:.3f} to {found.high:.3f}); seeds {each.round(3)}")


def report(test: HeldOut, risks: dict[str, list[np.ndarray]], falls: dict[str, list[np.ndarray]]) -> None:
    follow_up = test.labels.follow_up
    devices = [one.exam.images[0].device for one in test.followed]
    patients = [one.patient for one in test.followed]

    def each(statistic, *starts: str) -> dict[str, list[Statistic]]:
        return {
            name: [*map(statistic, values)] for name, values in risks.items() if name.startswith(starts or "")
        }

    print(f"Phantom results, on {len(patients):,} held-out patients with {test.labels.event.sum()} cancers.")
    pairs = [("true hazard", "full, given"), ("full, given", "no priors, given")]
    pairs += [(f"no adversary, {mode}", f"full, {mode}") for mode in ("given", "absent")]
    pairs += [("full, given", f"full, {mode}") for mode in ("partly given", "absent")]
    show("Uno's C", each(lambda one: uno_c_statistic(follow_up, one[:, -1], horizon=5)), pairs)
    show(
        "Device-identity AUC",
        each(lambda one: device_identity_statistic(one, devices, patients), "full", "no adv"),
    )
    show(
        "Observed over expected",
        each(lambda one: observed_over_expected_statistic(follow_up, one[:, -1], 5), "full"),
    )
    means = {
        name: [
            Statistic(lambda weights, one=one: np.average(one, weights=weights), len(one), len(one))
            for one in values
        ]
        for name, values in falls.items()
    }
    show("Fall in five-year risk when a square is masked", means, [("hottest", "random")])


def main(folder: Path) -> None:
    for seed, (name, patients) in enumerate(PATIENTS.items(), 1):
        if not (folder / name).exists():
            write_risk_cohort(folder / name, patients, seed=seed, progress=progress_bar)
    cohort = cache(lambda: read_risk_cohort(folder / "training", progress=progress_bar))

    def trained(variant: str, seed: int) -> RiskModel:
        is_bundled = (variant, seed) == ("full", 0)
        out = folder / ("phantom-risk" if is_bundled else f"{variant.replace(' ', '-')}-{seed}")
        if not out.exists():
            exams, options = (
                (cohort(), VARIANTS[variant])
                if variant in VARIANTS
                else (shuffled(cohort(), seed), {"priors": 0})
            )
            settings = Path(__file__).with_name("phantom_risk.toml")
            mammocast.train_risk(
                exams,
                out,
                settings=settings,
                work=folder / "work",
                seed=seed,
                progress=progress_bar,
                **options,
            )
        return mammocast.load_risk_model(out)

    models = [{variant: trained(variant, seed) for variant in (*VARIANTS, "shuffled")} for seed in SEEDS]
    test = HeldOut(folder / "held-out", models[0]["full"])
    risks, falls = defaultdict(list, {"true hazard": [test.true_risks]}), defaultdict(list)
    for variants in models:
        test.encode(variants["full"])
        for variant, modes in (
            ("full", FACTORS),
            ("no adversary", ("given", "absent")),
            ("no priors", ("given",)),
        ):
            for mode in modes:
                risks[f"{variant}, {mode}"].append(test.risks(variants[variant], mode))
        for name, values in test.falls_when_masked(variants["full"]).items():
            falls[name].append(values)
        test.encode(variants["shuffled"])
        risks["shuffled labels"].append(test.risks(variants["shuffled"], "given"))
    report(test, risks, falls)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
