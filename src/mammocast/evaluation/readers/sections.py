"""The sections of a report on radiologists, after Lotter et al. 2021."""

from collections.abc import Iterator
from dataclasses import replace

from mammocast.evaluation.design import refuse_circular_readings
from mammocast.evaluation.inputs.readings import Readings
from mammocast.evaluation.readers.comparisons import compare, comparison_section
from mammocast.evaluation.readers.discrepancies import discrepancy_section
from mammocast.evaluation.readers.localisation import localisation_section
from mammocast.evaluation.readers.other_readers import other_readers_section
from mammocast.evaluation.readers.panels import panel_section
from mammocast.evaluation.readers.performance import (
    MEAN_READER,
    Reader,
    heading,
    measures,
    own_metrics,
    performance_section,
)
from mammocast.evaluation.results import Metric, Section
from mammocast.evaluation.sample import Sample
from mammocast.evaluation.study import Study
from mammocast.evaluation.subgroups import subgroup_section


def reader_sections(study: Study) -> Iterator[Section | None]:
    readings = study.readings
    assert readings
    refuse_circular_readings(study, readings)
    readers: list[Reader] = [
        (name if name.casefold().startswith("reader") else f"reader {name}", slice(at, at + 1))
        for at, name in enumerate(readings.readers)
    ]
    readers.insert(0, (MEAN_READER, slice(None)))
    yield performance_section(study, readings, readers)
    yield comparison_section(study, readings, readers) if study.models else None
    yield other_readers_section(study, readings)
    yield localisation_section(study, readings, readers) if readings.marks else None
    yield panel_section(study, readings)
    yield discrepancy_section(study, readings)
    yield _subgroups(study, readings)


def _subgroups(study: Study, readings: Readings) -> Section | None:
    names, mean = measures(readings), (MEAN_READER, slice(None))

    def measure(sample: Sample, _shares_controls: bool) -> list[list[Metric]]:
        own = own_metrics(sample, readings, mean)
        rows = [
            [
                replace(
                    compare(study, sample, readings, metric, at, mean)[1],
                    model=model.name,
                    metric=metric if metric == "auc" else f"{metric}_matched_to_mean_reader",
                )
                for metric in names
            ]
            for at, model in enumerate(study.models)
        ]
        return [*rows, [own[metric] for metric in names]]

    caption = "A model's rates are at the mean reader's other rate within the subgroup." * bool(study.models)
    return subgroup_section(study, [*map(heading, names)], measure, caption)
