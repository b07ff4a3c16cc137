"""Finding studies, through the API."""

import pytest

from tests.support.service import Listening, Stepped, add_scored_studies


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    service = Stepped(tmp_path_factory.mktemp("worklist") / "data")
    rows = [
        {
            "exam_date": f"2026-{1 + at % 12:02}-01",
            "detection_score": at * 7 % 317 / 317,
            "flagged": at % 50 == 0,
        }
        for at in range(317)
    ]
    rows[3]["patient_id"], rows[4]["accession_number"] = "50%_off", "17"
    add_scored_studies(service, rows)
    with Listening(service) as listening:

        def find(**query):
            answer = listening.web.get("/api/studies", params=query).raise_for_status()
            return [study["patient_id"] for study in answer.json()], int(answer.headers["X-Total-Count"])

        yield find


def test_paging_reaches_every_study_once(found):
    pages = [found(offset=offset) for offset in (0, 100, 200, 300, 400)]
    assert [(len(patients), total) for patients, total in pages] == [(100, 317)] * 3 + [(17, 317), (0, 317)]
    assert (pages[0][0][0], len({patient for patients, _ in pages for patient in patients})) == ("P316", 317)


@pytest.mark.parametrize(
    ("query", "first", "total"),
    [
        ({"q": "17"}, ["P4", "P217"], 14),
        ({"q": " p17 "}, ["P17", "P179"], 11),
        ({"q": "%_"}, ["50%_off"], 1),
        ({"q": "1.5.8"}, ["P8"], 1),
        ({"q": "' OR 1 --"}, [], 0),
        ({"show": "flagged", "state": "scored", "since": ""}, ["P300", "P250"], 7),
        ({"show": "attention"}, [], 0),
        ({"since": "2026-11-01", "until": "2026-11-30"}, ["P310", "P298"], 26),
        ({"order": "detection_score", "limit": 1}, ["P181"], 317),
    ],
)
def test_search_filters_and_order(found, query, first, total):
    patients, count = found(**query)
    assert (patients[:2], count) == (first, total)
