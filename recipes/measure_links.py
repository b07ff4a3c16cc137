"""Measure how well findings are linked across the CC and MLO views of CBIS-DDSM's masses.

python recipes/measure_links.py TABLES [--detector MODEL] [--cache FILE]
python recipes/measure_links.py TABLES --fit
python recipes/measure_links.py TABLES --crowded {train,dev}
python recipes/measure_links.py FOLDER --phantoms PATIENTS

TABLES is the folder `cbis-ddsm-mass` that starter_tables.py writes. The measurement uses its validation
patients. `--fit` prints the constants of exams/anatomy/matching.py, from the training patients' true boxes.
`--crowded` links true boxes among rivals, which are placed where other women's masses lie.
`--phantoms` writes lesions in space to a new FOLDER, and checks the quadrants of their true boxes.
"""

import argparse
import json
import random
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from itertools import product
from pathlib import Path

import numpy as np
from scipy.stats import binomtest
from starter_tables import read_rows

import mammocast
from mammocast.datasets.labelled import LabelledImage, read_labelled_images
from mammocast.exams.anatomy.layout import placed
from mammocast.exams.anatomy.lesions import linked
from mammocast.exams.anatomy.matching import differences, pairs_across_views
from mammocast.exams.anatomy.places import Position
from mammocast.exams.errors import UnusableImageError
from mammocast.exams.pixels.mammogram import Mammogram, load_mammogram
from mammocast.exams.results import Box, Finding, ImageResult
from mammocast.phantom.cohort import write_cohort


def breasts(tables: Path, split: str | None) -> Iterator[list[tuple[LabelledImage, Mammogram]]]:
    """The CC and MLO view of each breast that has one mass in each.

    Where a breast has several masses, the box table does not say which is which.
    """
    views = defaultdict(list)
    for labelled in read_labelled_images(tables)[0]:
        if labelled.split == split and len(labelled.lesions) == 1:
            views[labelled.image.identity.patient_id, labelled.image.laterality].append(labelled)
    for pair in views.values():
        pair.sort(key=lambda labelled: labelled.image.view)
        if [labelled.image.view for labelled in pair] == ["CC", "MLO"]:
            with suppress(UnusableImageError):
                yield [(labelled, load_mammogram(labelled.image)) for labelled in pair]


def with_findings(mammogram: Mammogram, boxes: list) -> ImageResult:
    findings = tuple(Finding(Box(*box), 1, score, marked) for box, score, marked in boxes)
    return placed(ImageResult(mammogram.image, findings=findings), mammogram)


def with_true_boxes(pair: list[tuple[LabelledImage, Mammogram]]) -> list[ImageResult]:
    return [with_findings(view, [(truth.lesions[0].box, 1, True)]) for truth, view in pair]


def true_positions(tables: Path, split: str) -> list[list[Position]]:
    pairs = [
        [result.findings[0].position for result in with_true_boxes(pair)] for pair in breasts(tables, split)
    ]
    return [pair for pair in pairs if all(one and one.nipple_is_sure for one in pair)]


def fit(tables: Path) -> None:
    pairs = true_positions(tables, "train")
    same = np.array([differences(*pair) for pair in pairs])
    unrelated = np.array(
        [differences(one[0], other[1]) for one, other in product(pairs, pairs) if one != other]
    )
    inverses = [np.linalg.inv(apart.T @ apart / len(apart)) for apart in (same, unrelated)]
    mismatch = (inverses[0] - inverses[1]).round(1)
    usual = np.quantile(np.einsum("ik,kl,il->i", same, mismatch, same), 0.75)
    print(f"{len(pairs)} masses\nMISMATCH = np.array({mismatch.tolist()})\nUSUAL_MISMATCH = {usual:.2f}")


def measure(tables: Path, model: str, cache: Path | None) -> None:
    """A finding is on the mass if its centre is in the true box. Only a link between two such is right."""
    detector = mammocast.load_detector(model)
    known = json.loads(cache.read_text()) if cache and cache.exists() else {}
    boxes = known.setdefault(detector.card.model_id.fingerprint, {})
    counts = Counter()
    for pair in breasts(tables, "dev"):
        results = []
        for _, view in pair:
            if (name := view.image.source.path.name) not in boxes:
                boxes[name] = [(one.box, one.score, one.marked) for one in detector.prepare(view).findings]
            results.append(with_findings(view, boxes[name]))
        if cache:
            cache.write_text(json.dumps(known))
        cc, mlo = (
            {one.lesion: truth.lesions[0].box.contains(*one.box.centre) for one in result.findings}
            for (truth, _), result in zip(pair, linked(results), strict=True)
        )
        links = [(cc[lesion], mlo[lesion]) for lesion in cc.keys() & mlo.keys()]
        counts.update(
            breasts=1,
            findings=len(cc) + len(mlo),
            found=any(cc.values()) and any(mlo.values()),
            linked=any(map(all, links)),
            links=len(links),
            right=sum(map(all, links)),
            off_the_mass=sum(not any(link) for link in links),
        )
    print(f"{detector.card.model_id}: {counts['breasts']} breasts, {counts['findings']} findings")
    print(f"Links that are right: {share(counts['right'], counts['links'])}")
    print(f"Links between two boxes that are both off the mass, counted as wrong: {counts['off_the_mass']}")
    print(f"Masses found in both views that are linked: {share(counts['linked'], counts['found'])}")


def measure_crowded(tables: Path, split: str) -> None:
    """Every box is marked, and masses score no higher than their rivals."""
    pairs, rng = true_positions(tables, split), random.Random(0)
    print(f"{5 * len(pairs)} breasts are drawn for each line.")
    for masses, rivals in ((1, 1), (1, 2), (1, 4), (2, 0), (0, 1)):
        links = []
        for _ in range(5 * len(pairs)):
            drawn = rng.sample(pairs, masses + 2 * rivals)
            views = (
                [
                    (pair[view], rng.uniform(0.5, 0.95), True)
                    for pair in drawn[:masses] + drawn[masses + view :: 2]
                ]
                for view in (0, 1)
            )
            links += [row == column < masses for row, column in pairs_across_views(*views)]
        print(f"{masses} masses, {rivals} rivals a view: {sum(links)} of {len(links)} links are right")


def check_quadrants(folder: Path, patients: int) -> None:
    write_cohort(folder, patients, cancer_fraction=1, rows=320, in_space=True)
    truths = {row["patient_id"]: row["quadrant"] for row in read_rows(folder / "outcomes.csv")}
    named, links = [], []
    for pair in breasts(folder, None):
        if pair[0][0].is_malignant:
            finding = linked(with_true_boxes(pair))[0].findings[0]
            links.append(finding.in_both_views)
            if finding.quadrant:
                named.append((truths[pair[0][0].image.identity.patient_id], finding.quadrant))
    print(f"Phantom cancers that are linked: {share(sum(links), len(links))}")
    print(f"That are given a quadrant: {share(len(named), len(links))}")
    print(f"Quadrants that are right: {share(sum(true == given for true, given in named), len(named))}")
    print("Wrong:", *(f"{true} as {given};" for true, given in named if true != given))


def share(count: int, total: int) -> str:
    low, high = binomtest(count, total).proportion_ci(method="wilson")
    return f"{count} of {total}, {count / total:.1%} ({low:.0%} to {high:.0%})"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("tables", type=Path)
    parser.add_argument("--fit", action="store_true")
    parser.add_argument("--crowded", choices=("train", "dev"))
    parser.add_argument("--phantoms", type=int)
    parser.add_argument("--detector", default="starter")
    parser.add_argument("--cache", type=Path, help="a JSON file that keeps each detector's boxes")
    options = parser.parse_args()
    if options.fit:
        fit(options.tables)
    elif options.crowded:
        measure_crowded(options.tables, options.crowded)
    elif options.phantoms:
        check_quadrants(options.tables, options.phantoms)
    else:
        measure(options.tables, options.detector, options.cache)
