"""The reports of `evaluate` in a browser: on paper, on a phone, and on their way into a manuscript."""

import re
from xml.etree import ElementTree

import numpy as np
import pytest

from mammocast import evaluate_detection, evaluate_readers, evaluate_risk, evaluate_workflow
from tests.support.programme import outcomes_of, readings_of, scores_of, simulated_programme
from tests.support.simulated import IDS, RISKS, detection_cohort, frame, quick, reader_study, risk_cohort

A4_TEXT_PIXELS = round((210 - 2 * 14) / 25.4 * 96)
LONG_NAME = "Vendor_model_with_a_very_long_unbroken_name_v12.3.4"
TABLES_TOO_WIDE = """limit => [...document.querySelectorAll("table")]
    .filter(table => table.getBoundingClientRect().width > limit).map(table => table.caption.textContent)"""


@pytest.fixture(scope="module")
def reports(tmp_path_factory):
    """They hold the widest tables: five years with two models, 18 readers, and counts in the millions."""
    folder, cases = tmp_path_factory.mktemp("reports"), risk_cohort(450, rate=0.06)
    table = frame(
        cases, (*IDS, *RISKS, "days_to_cancer", "days_to_last_followup", "split_group", "device", "tc")
    )
    options = quick(by="device", score="tc", threshold={"tc": 15}, match="tc")
    risk = evaluate_risk({LONG_NAME: table}, table, folder / "risk", options=options)
    cases = detection_cohort(60, share=0.5)
    table = frame(cases, (*IDS, "cancer", "detection_score", "laterality"))
    readings = frame(reader_study(cases, readers=18), ("reader_id", "exam_id", "birads"))
    evaluate_readers(
        {LONG_NAME: table}, table, folder / "readers", readings=readings, options=quick(panels_per_size=2)
    )
    screens = simulated_programme(200).with_columns(weight=5000)
    tables, options = (
        ({LONG_NAME: scores_of(screens)}, outcomes_of(screens, "weight")),
        quick(weight="weight", by="group"),
    )
    evaluate_workflow(*tables, folder / "workflow", readings=readings_of(screens), options=options)
    evaluate_detection(*tables, folder / "detection", options=options)
    return folder, risk


@pytest.fixture
def opened(browser, reports):
    def open_report(name, width):
        page = context.new_page()
        page.set_viewport_size({"width": width, "height": 800})
        page.goto((reports[0] / name / "report.html").as_uri())
        return page

    with browser.new_context() as context:
        yield open_report


@pytest.mark.parametrize("name", ["risk", "readers", "workflow", "detection"])
def test_no_table_is_wider_than_an_a4_page(opened, name):
    page = opened(name, 1400)
    assert page.locator("table").count() > 8
    assert page.evaluate(TABLES_TOO_WIDE, A4_TEXT_PIXELS) == []
    page.set_viewport_size({"width": A4_TEXT_PIXELS, "height": 1000})
    page.emulate_media(media="print")
    assert page.evaluate(TABLES_TOO_WIDE, A4_TEXT_PIXELS) == []


def test_a_figures_file_holds_all_its_plots_side_by_side(reports):
    text = (reports[0] / "risk" / "figures" / "roc.svg").read_text(encoding="utf-8")
    plots = ElementTree.fromstring(text).findall("{*}g")
    assert len({plot.get("transform") for plot in plots}) == 5
    assert all(f"{year}-year" in "".join(plot.itertext()) for year, plot in enumerate(plots, 1))
    ids = re.findall(r' id="(.*?)"', text)
    assert len(ids) == len(set(ids))
    assert set(re.findall(r'(?:href="|url\()#([^")]+)', text)) <= set(ids)


def test_on_a_phone_tables_say_that_they_scroll_and_figures_keep_their_size(opened):
    page = opened("risk", 390)
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    scroller = page.locator(".scroller.overflows").first
    assert scroller.locator("+ .scroll-hint").is_visible()
    scroller.evaluate("scroller => { scroller.scrollLeft = 1000; }")
    assert scroller.locator("th[scope=row]").first.bounding_box()["x"] == pytest.approx(
        scroller.bounding_box()["x"], abs=1
    )
    scales = page.eval_on_selector_all("img", "all => all.map(image => image.width / image.naturalWidth)")
    assert np.min(scales) * 8.5 * 96 / 72 > 10  # The smallest text in a figure, in pixels.


def test_the_first_screen_says_what_was_found_and_tables_and_figures_can_be_taken_away(opened, reports):
    page, c_index = opened("risk", 1280), reports[1].metric("c_index_uno")
    finding = page.locator(".findings li").first
    assert c_index.text in finding.inner_text()
    assert finding.bounding_box()["y"] < 400

    page.evaluate("""window.addEventListener("copy", event => {
        window.copied = ["text/html", "text/plain"].map(type => event.clipboardData.getData(type)); })""")
    page.locator(".table-block", has_text="Uno's C uses").get_by_text("Copy table").click()
    html, text = page.evaluate("window.copied")
    assert "border-collapse: collapse" in html
    assert text.splitlines()[1].split("\t")[:2] == [LONG_NAME, c_index.text]
    for kind, start in (("SVG", b"<?xml"), ("PNG", b"\x89PNG")):
        with page.expect_download() as saved:
            page.get_by_text(f"Save as {kind}").first.click()
        assert saved.value.suggested_filename == f"flow_chart.{kind.lower()}"
        assert saved.value.path().read_bytes().startswith(start)
