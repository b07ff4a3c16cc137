"""Multi-reader multi-case intervals, which hold for other readers as well as for other cases."""

from collections.abc import Iterator

from mammocast.evaluation.discrimination import versus
from mammocast.evaluation.inputs.readings import Readings
from mammocast.evaluation.models import Model
from mammocast.evaluation.readers.performance import MEAN_READER, heading, style_of
from mammocast.evaluation.results import Row, Section, Table
from mammocast.evaluation.sample import Sample, attempt
from mammocast.evaluation.study import Study
from mammocast.stats.arrays import Floats
from mammocast.stats.mrmc import Measure, mrmc_difference, mrmc_interval

_CAPTION = (
    "These multi-reader multi-case intervals take both the readers and the patients to be samples, so they "
    "hold for other readers like these. They come from variance formulas, and P is two-sided."
)


def other_readers_section(study: Study, readings: Readings) -> Section | None:
    if len(readings.readers) < 2:
        return None
    sample, rows, findings = study.everyone, list[Row](), list[str]()
    given: dict[Measure, Floats | None] = {
        "auc": readings.ratings,
        "sensitivity": readings.recalls,
        "specificity": readings.recalls,
    }
    for measure, values in given.items():
        if values is None:
            continue
        found = attempt(mrmc_interval, sample.cancer, sample.of(values), measure, **sample.clustering)
        mean = sample.metric(MEAN_READER, f"{measure}_mrmc", found, style_of(measure))
        rows += [(heading(measure),), (MEAN_READER, mean, "")]
        for model in study.models:
            rows += _against(sample, model, measure, values)
        if mean.value is not None and not findings:
            findings.append(
                f"For other readers like these, the mean {measure.replace('auc', 'AUC')} is {mean.text}."
            )
    caption = (
        _CAPTION
        + " A model's sensitivity and specificity are at its own threshold, if it has one."
        * bool(study.models and readings.recalls is not None)
    )
    table = Table("Intervals that extend to other readers", ("", "Estimate", "P"), rows, caption)
    return Section("Other readers", [table], findings, ("23a",))


def _against(sample: Sample, model: Model, measure: Measure, values: Floats) -> Iterator[Row]:
    if measure == "auc":
        scores = model.at()
    elif model.threshold:
        scores = (model.at() >= model.threshold.values).astype(float)
    else:
        return
    name = versus(model.name, MEAN_READER)
    test = attempt(
        mrmc_difference, sample.cancer, sample.of(scores), sample.of(values), measure, **sample.clustering
    )
    difference = sample.metric(
        name, f"{measure}_difference_mrmc", test, "difference" if measure == "auc" else "points"
    )
    yield (
        f"{model.name} minus the mean reader",
        difference,
        sample.p_value(name, f"{measure}_difference_mrmc_p", test),
    )
