"""The list of exams in a browser."""

import pytest
from playwright.sync_api import expect

from mammocast import predict
from mammocast.reports.exam_list import index_page
from tests.support.dicom import write_exam
from tests.support.report import CARD, LAPTOP, TABLET, Boxer, follow, printed_pages, while_printing

CARDS = [CARD, CARD.model_copy(update={"task": "risk"})]
UID = "1.2.840.113619.2.417.3.2831170174.917.1577960000.123456789012"


def row(
    patient, score=0.1, *, scores=None, risk=(0.01, 0), accession="", uid=UID, notes="a note", folder="f"
):
    scores = scores or [[score, score >= 0.5]] * 3
    return [folder, patient, "2020-01-02", accession, uid, 4, [scores], risk, "", notes]


def open_list(page, folder, rows, cards=CARDS):
    (folder / "report.html").write_text("".join(index_page(rows, cards)), encoding="utf-8")
    page.goto((folder / "report.html").as_uri())


def patients(page):
    return page.locator("#exams tbody a").all_inner_texts()


def test_a_list_of_100_000_exams_sorts_searches_and_pages(page, tmp_path):
    def numbered(number):
        score, risk = [number / 1e5, number >= 99_990], None if number == 7 else [(1e5 - number) / 1e6, 0]
        return row(f"P{number}", scores=[score] * 3, risk=risk, accession=f"</script>{number}", uid="1.2")

    open_list(page, tmp_path, map(numbered, range(100_000)))
    assert page.inner_text("h1") == "100,000 exams"
    assert patients(page) == [f"P{99_999 - at}" for at in range(100)]
    page.get_by_role("button", name="Five-year risk").press("Enter")
    assert patients(page)[6:8] == ["P6", "P8"]
    page.get_by_role("button", name="Next").click()
    assert patients(page)[0] == "P101"
    page.keyboard.press("/")
    page.keyboard.insert_text("p4242 </SCRIPT>")
    assert patients(page) == ["P4242", *(f"P4242{digit}" for digit in range(10))]
    page.fill("#search", "")
    page.check("#only-flagged")
    assert (len(patients(page)), page.inner_text("h1")) == (10, "10 of 100,000 exams")


def test_a_flagged_breast_in_an_exam_without_a_score_is_shown_and_ranked(page, tmp_path):
    rows = [
        row("low"),
        row("none", scores=[None] * 3),
        row("one", scores=[None, None, [0.97, 1]]),
        row("high", 0.8),
    ]
    open_list(page, tmp_path, rows)
    assert patients(page) == ["one", "high", "low", "none"]
    page.check("#only-flagged")
    assert patients(page) == ["one", "high"]
    assert page.locator("#exams td").all_inner_texts()[4:7] == ["none", "none", "▲ 0.970"]


def test_search_looks_in_what_is_shown_and_puts_exact_matches_first(page, tmp_path):
    rows = [row("5", 0.9, accession="A1"), row("6", 0.8, uid=f"{UID}3"), row("8", 0.7, notes="17 files")]
    open_list(page, tmp_path, [*rows, row("170", 0.3), row("17", 0.2), row("9", accession="17")])
    page.fill("#search", "17")
    assert patients(page) == ["17", "9", "170", "8"]
    page.fill("#search", f"{UID}3")
    assert patients(page) == ["6"]


@pytest.mark.parametrize("screen", [LAPTOP, TABLET, None], ids=["laptop", "tablet", "paper"])
def test_long_ids_leave_rows_readable(page, tmp_path, screen):
    page.set_viewport_size(screen or LAPTOP)
    notes = "no risk: it needs all four standard views; missing L CC, L MLO. " * 4
    open_list(page, tmp_path, [row("7f" * 32, notes=notes), row("P", accession="A" * 64, notes=notes)])
    if not screen:
        while_printing(page)
    assert page.evaluate("document.documentElement.scrollWidth") == page.viewport_size["width"]
    for cell in page.locator("td.notes").all():
        assert cell.bounding_box()["width"] > 200
    assert max(line.bounding_box()["height"] for line in page.locator("#exams tr").all()) < 200


def test_printing_gives_every_row(page, tmp_path):
    open_list(page, tmp_path, [row(f"P{number}") for number in range(270)])
    page.evaluate("addEventListener('beforeprint', () => (window.printed = exams.tBodies[0].rows.length))")
    assert printed_pages(page) > 3
    assert (page.evaluate("printed"), len(patients(page))) == (270, 100)


def test_order_filter_search_and_place_are_kept_and_the_headings_stay(page, tmp_path):
    predict(write_exam(tmp_path / "in", views=[("L", "CC")]), tmp_path, tasks="detection", detector=Boxer())
    (real,) = (tmp_path / "report_pages").iterdir()
    rows = [row(f"P{at}", 0.9, folder=real.name if at == 180 else f"f{at}") for at in range(250)]
    open_list(page, tmp_path, [row("P-low"), row("other", 0.9), *rows])
    page.get_by_role("button", name="Patient").click()
    page.check("#only-flagged")
    page.fill("#search", "P")
    page.get_by_role("button", name="Next").click()
    expect(page.get_by_role("link", name="P100")).to_be_in_viewport()
    follow(page, "P180")
    page.reload()

    for come_back in (lambda: follow(page, "All exams"), page.reload):
        come_back()
        assert (page.input_value("#search"), page.is_checked("#only-flagged")) == ("P", True)
        assert page.inner_text("#shown") == "101 to 200 of 250"
        expect(page.get_by_role("link", name="P180")).to_be_in_viewport()
        expect(page.get_by_role("button", name="Patient")).to_be_in_viewport()
