"""Where a report meets the items of the TRIPOD+AI checklist (Collins et al., BMJ 2024)."""

from collections import defaultdict
from collections.abc import Sequence

from mammocast.evaluation.results import Row, Section, Table

_RECORD = "Models and inputs"
_ITEMS = {
    "5a": "Sources of data",
    "5b": "Dates of the data",
    "8a": "The outcome and its time horizon",
    "11": "Handling of missing data",
    "12d": "Handling of differences between data sets",
    "12e": "Measures and plots of performance",
    "12g": "How the predictions were made",
    "14": "Fairness",
    "15": "The model's output and its thresholds",
    "20a": "Flow of participants",
    "20b": "Characteristics of participants",
    "20c": "Comparison with the development data",
    "21": "Participants and events in each analysis",
    "23a": "Performance with intervals, also in subgroups",
    "23b": "Performance across data sets",
    "26": "Limitations",
}
_FOR_THE_AUTHORS = (
    "The other items are for the authors, such as the setting and eligibility (6), the sample size (10), "
    "ethics (17), open science (18), patient involvement (19) and interpretation (25). The checklist is in "
    "Collins et al., BMJ 2024, doi:10.1136/bmj-2023-078378."
)


def tripod_section(sections: Sequence[Section], *, has_cards: bool) -> Section:
    """List only the items that this very report gives material for."""
    places = defaultdict(list, {"5a": [f"{_RECORD} (the files only)"], "12e": ["The notes under each table"]})
    if has_cards:
        places |= {"12g": [_RECORD], "26": [f"{_RECORD} (those of the model only)"]}
    for section in sections:
        for item in section.tripod:
            places[item].append(section.title)
    rows: list[Row] = [
        (f"{item}. {topic}", "; ".join(places[item])) for item, topic in _ITEMS.items() if places[item]
    ]
    return Section(
        "TRIPOD+AI", [Table("Where this report meets TRIPOD+AI", ("Item", "Section"), rows, _FOR_THE_AUTHORS)]
    )
