import json

import numpy as np
import pytest

from mammocast.cohort.risk_factors import RELATIVES, Race, RiskFactors, RiskFactorTable
from mammocast.exams.exam import Identity
from mammocast.files import write_csv
from mammocast.risk.factors import FACTOR_WIDTHS, encode
from mammocast.risk.mirai.conversion import OUR_FACTOR_NAMES
from tests.support.outside import shared

EVENT_COLUMNS = ("biopsy_hyperplasia", "biopsy_LCIS", "biopsy_atypical_hyperplasia", "ovarian_cancer")


def as_row(patient, exam):
    """One of Mirai's records, as a user would write it in our columns."""
    record = {name: None if value == -1 else value for name, value in (patient | exam).items()}
    therapy = next((kind for kind in ("combined", "estrogen", "unknown") if record[f"{kind}_hrt"]), None)
    brca = {0: "negative", 1: "brca1", None: "untested"}[record["brca1"]]
    same = (
        "age",
        "density",
        "menarche_age",
        "menopause_age",
        "first_pregnancy_age",
        "ashkenazi",
        *EVENT_COLUMNS,
    )
    return {
        **{name: record[name] for name in (*same, *(f"{event}_age" for event in EVENT_COLUMNS))},
        "weight_lb": record["weight"],
        "height_in": record["height"],
        "births": record["num_births"],
        "prior_breast_cancer": record["prior_hist"],
        "race": list(Race)[record["race"] - 1],
        "brca": "brca2" if record["brca2"] == 1 else brca,
        "family_history": any(record["relatives"].values()),
        "hrt_type": {"unknown": "unspecified", None: "none"}.get(therapy, therapy),
        **{f"hrt_{what}": record.get(f"{therapy}_hrt_{what}") for what in ("first_age", "last_age")},
        "hrt_duration_years": record.get(f"{therapy}_hrt_duration"),
        **{
            f"{name}_{organ}_cancer": any(one[f"{organ}_cancer"] for one in record["relatives"][code])
            for name, code in zip(RELATIVES, ("M", "MA", "PA", "MG", "PG", "S"), strict=True)
            for organ in ("breast", "ovarian")
        },
    }


def test_mirais_sixty_records_through_a_table(tmp_path):
    reference = json.loads(shared("mirai/risk_factor_cases.json").read_text())
    keys = [OUR_FACTOR_NAMES[key] for key in reference["keys"]]
    assert list(zip(keys, reference["widths"], strict=True)) == list(FACTOR_WIDTHS.items())
    records = [
        {"exam_id": index} | as_row(case["patient"], case["exam"])
        for index, case in enumerate(reference["cases"])
    ]
    write_csv(tmp_path / "factors.csv", list(records[0]), [list(record.values()) for record in records])
    table = RiskFactorTable(tmp_path / "factors.csv")
    for index, case in enumerate(reference["cases"]):
        blocks = encode(table.for_exam(Identity("p", str(index))))
        theirs = np.split(case["vector"], np.cumsum(reference["widths"])[:-1])
        for key, block in zip(keys, theirs, strict=True):
            unknown = (0, 0, 0, 1) if key == "menopausal_status" else (0,) * len(block)
            assert blocks.get(key, unknown) == tuple(block), (index, key)


def test_nothing_known_gives_no_blocks():
    assert encode(RiskFactors()) == {}


@pytest.mark.parametrize(
    ("factors", "key"),
    [
        (RiskFactors(history={"prior_breast_cancer": False}), "prior_breast_cancer"),
        (RiskFactors(history={"family_history": False}), "mother_breast_cancer"),
        (RiskFactors(hrt_type="none"), "hrt_duration"),
        (RiskFactors(births=0), "first_pregnancy_age"),
        (RiskFactors(age_years=50, event_ages={"biopsy_lcis": 55}), "biopsy_lcis"),
    ],
)
def test_a_known_no_is_a_block_of_zeros(factors, key):
    assert encode(factors)[key] == (0,) * FACTOR_WIDTHS[key]
