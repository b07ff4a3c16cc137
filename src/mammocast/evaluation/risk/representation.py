"""Whether a risk model's outputs reveal the device, and a map of its exam vectors (Yala et al. 2021)."""

from collections.abc import Mapping

import numpy as np

from mammocast.evaluation.grouping import NOT_RECORDED, Grouping, grouping_by, groupings
from mammocast.evaluation.inputs.explanations import MOST_VECTORS, Vectors, read_vectors
from mammocast.evaluation.results import (
    Block,
    Figure,
    Listing,
    Metric,
    Plot,
    Row,
    Section,
    Series,
    Table,
    identity_cells,
)
from mammocast.evaluation.sample import Sample, attempt
from mammocast.evaluation.study import Study
from mammocast.stats.arrays import Floats, Integers
from mammocast.tables.matching import IDENTITY_COLUMNS

_FEWEST_PATIENTS_OF_A_DEVICE = 10
_MOST_MAPS = 6


def representation_section(study: Study) -> Section | None:
    vectors_of = {model.name: vectors for model in study.models if (vectors := read_vectors(study, model))}
    blocks: list[Block] = []
    devices = grouping_by(study, "device") if "device" in study.outcomes.table else None
    if devices:
        blocks.append(_device_table(study, devices, vectors_of))
    for number, (model, vectors) in enumerate(vectors_of.items(), 1):
        blocks += _maps(study, model, vectors, devices, "tsne" if number == 1 else f"tsne_{number}")
    return Section("Devices and exam vectors", blocks) if blocks else None


def _device_table(study: Study, devices: Grouping, vectors_of: Mapping[str, Vectors]) -> Table:
    from mammocast.stats.device_identity import device_identity_statistic  # scikit-learn is slow to import

    everyone = study.everyone
    common = [
        level
        for level, sample in devices.samples(everyone)
        if level != NOT_RECORDED and sample.patient_count >= _FEWEST_PATIENTS_OF_A_DEVICE
    ]
    is_common = np.isin(devices.labels, common)

    def probe(model: str, name: str, exams: Integers, features: Floats) -> Metric:
        positions = np.searchsorted(everyone.rows, exams)
        kept = is_common[positions]
        sample: Sample = everyone.where(positions[kept])
        labels = devices.labels[positions[kept]]
        statistic = attempt(
            device_identity_statistic, features[kept], labels, sample.patients, seed=sample.seed
        )
        return sample.measure(model, name, statistic)

    rows: list[Row] = []
    for model in study.models:
        risks = everyone.of(np.column_stack(list(model.scores.values())))
        rows.append((model.name, "its risks", probe(model.name, "device_identity_auc", everyone.rows, risks)))
        if vectors := vectors_of.get(model.name):
            metric = probe(model.name, "device_identity_auc_vectors", vectors.exams, vectors.values)
            rows.append((model.name, "its exam vectors", metric))
    caption = (
        "A logistic regression, cross-validated by patient, tries to tell these devices apart: "
        f"{', '.join(common) or 'none'}. An AUC of 0.5 means that it cannot. Devices that serve different "
        "patients also raise it."
    )
    if rare := int((~is_common).sum()):
        caption += (
            f" {rare:,} exams have no device, or one with under {_FEWEST_PATIENTS_OF_A_DEVICE} patients."
        )
    return Table("Device-identity AUC", ("Model", "Device guessed from", "AUC"), rows, caption)


def _maps(study: Study, model: str, vectors: Vectors, devices: Grouping | None, name: str) -> list[Block]:
    from mammocast.stats.embedding import tsne

    embedding = attempt(tsne, vectors.values, most_points=MOST_VECTORS, seed=study.options.seed)
    if isinstance(embedding, str):
        return [f"There is no t-SNE map for {model}: {embedding}."]
    exams = vectors.exams[embedding.rows]
    positions, (x, y) = np.searchsorted(study.everyone.rows, exams), embedding.coordinates.T
    cancer = study.everyone.cancer[positions]
    outcome = [
        Series("cloud", "no cancer", x[~cancer], y[~cancer]),
        Series("cloud", "cancer", x[cancer], y[cancer], 1),
    ]
    plots = [Plot("map", "Cancer within five years", outcome)]
    others = sorted(groupings(study)[0], key=lambda grouping: not grouping.shares_controls)
    for grouping in {found.column: found for found in (devices, *others) if found}.values():
        shown = cancer if grouping.shares_controls else np.ones_like(cancer)
        members = {level: shown & (grouping.labels[positions] == level) for level in grouping.levels}
        series = [
            Series("cloud", level, x[at], y[at], colour) for colour, (level, at) in enumerate(members.items())
        ]
        plots.append(Plot("map", grouping.column, [Series("cloud", "", x[~shown], y[~shown]), *series]))
    about = (
        f"A t-SNE map of {len(exams):,} exam vectors of {model}. Neighbours are alike, but distances mean "
        "nothing."
    )
    about += " The map shows the sample as it is, and cannot be weighted." * (
        study.everyone.weights is not None
    )
    identities = (study.outcomes.exams[at] for at in exams.tolist())
    listed = [
        (*identity_cells(exam), *point)
        for exam, point in zip(identities, embedding.coordinates.tolist(), strict=True)
    ]
    return [Figure(name, about, plots[:_MOST_MAPS]), Listing(name, (*IDENTITY_COLUMNS, "x", "y"), listed)]
