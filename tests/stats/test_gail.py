import pytest

from mammocast.stats.estimate import InvalidInputError
from mammocast.stats.gail import Woman, absolute_risk, average_risk, gail_risks, relative_risk
from mammocast.stats.gail_constants import AVERAGE_WHITE_RATES, RATES, Group

GROUP_OF_CODE = dict(enumerate(Group, start=1))
NEGATIVE_BIOPSIES = 284


def woman_of(row):
    def known(column, codes=(99,)):
        return None if row[column] in codes else row[column].item()

    return Woman(
        age=row["T1"].item(),
        group=GROUP_OF_CODE.get(row["Race"], row["Race"]),
        biopsies=known("N_Biop"),
        atypical_hyperplasia=known("HypPlas"),
        menarche_age=known("AgeMen"),
        first_birth_age=known("Age1st", (98, 99)),
        no_births=row["Age1st"] == 98,
        affected_relatives=known("N_Rels"),
    )


@pytest.fixture(scope="module")
def cases(reference):
    table = reference("gail/expected_risks.csv")
    rejected = (table["Error_Ind"] == 1) | (table["ID"] == NEGATIVE_BIOPSIES)
    return table[~rejected], table[rejected]


def test_every_risk_computed_by_bcra(cases):
    assert len(cases[0]) == 318
    for row in cases[0]:
        woman = woman_of(row)
        found = relative_risk(woman, 49), relative_risk(woman, 50), 100 * absolute_risk(woman, row["T2"])
        assert found == pytest.approx((row["RR_Star1"], row["RR_Star2"], row["AbsRisk"]), rel=1e-9), row
        if row["AvgRisk"] > 0:
            assert 100 * average_risk(woman, row["T2"]) == pytest.approx(row["AvgRisk"], rel=1e-9), row


def test_every_input_rejected_by_bcra_and_negative_biopsies(cases):
    assert len(cases[1]) == 24
    for row in cases[1]:
        with pytest.raises(InvalidInputError, match="found"):
            absolute_risk(woman_of(row), row["T2"])


def test_every_rate_including_those_that_no_case_reaches(reference):
    for row in reference("gail/rates.csv"):
        rates = RATES[Group(row["group"])] if row["race_code"] else AVERAGE_WHITE_RATES
        assert rates[(row["age_from"] - 20) // 5] == (row["incidence"], row["competing_mortality"])


def test_yearly_risks_are_counted_from_each_womans_age():
    women = [Woman(47.5, biopsies=1), Woman(70, Group.BLACK)]
    assert gail_risks(women)[:, [0, 4]].tolist() == [
        [absolute_risk(woman, woman.age + 1), absolute_risk(woman, woman.age + 5)] for woman in women
    ]
    assert gail_risks([]).shape == (0, 5)


@pytest.mark.parametrize(
    "answer",
    [
        {"biopsies": 99},
        {"affected_relatives": 1.5},
        {"menarche_age": float("nan")},
        {"first_birth_age": 98},
        {"first_birth_age": 25, "no_births": True},
    ],
    ids=str,
)
def test_codes_and_contradictions_are_not_read_as_answers(answer):
    with pytest.raises(InvalidInputError, match=f"found {next(iter(answer.values()))}"):
        Woman(50, **answer)
