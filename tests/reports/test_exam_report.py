"""An exam's page in a browser: its hanging, its controls and its printing."""

from dataclasses import replace

import numpy as np
import PIL.Image
import pytest
from playwright.sync_api import expect

from mammocast import predict
from mammocast.exams.anatomy.places import Half, Landmarks, Place, Point, Quadrant
from mammocast.exams.results import Box
from mammocast.reports.hanging import Hanger
from mammocast.reports.html import EXAM_PAGE, exam_page
from tests.support.dicom import FOUR_VIEWS, breast, item, mammogram, save, write_exam
from tests.support.report import (
    CARD,
    TABLET,
    Boxer,
    drag,
    finding,
    follow,
    grey,
    middle,
    open_exam,
    outline_of,
    printed_pages,
    scored,
    while_printing,
)
from tests.support.turning import EIGHT_WAYS, turned

SPACING = {"ImagerPixelSpacing": [0.9, 0.9]}


def view(page, label):
    return page.locator(f'[data-view="{label}"]')


def box_in(page, label):
    return outline_of(view(page, label).locator(".finding rect"))


def left_views(folder, cc, mlo, **more):
    return [
        scored(
            mammogram(breast(0, name), ViewPosition=name, **SPACING), folder / f"{name}.dcm", found, **more
        )
        for name, found in (("CC", cc), ("MLO", mlo))
    ]


@pytest.fixture
def volume(page, tmp_path):
    """Its frames 1 to 4 lie at the depths 2, 0, 1 and 3, and each is darker than the one above it."""
    depths = [2, 0, 1, 3]
    positions = [item(PlanePositionSequence=[item(ImagePositionPatient=[0, 0, depth])]) for depth in depths]
    axes = item(PlaneOrientationSequence=[item(ImageOrientationPatient=[1, 0, 0, 0, 1, 0])])
    dataset = mammogram(
        np.stack([breast() // (1 + depth) for depth in depths]),
        WindowCenter=2048,
        WindowWidth=4096,
        PerFrameFunctionalGroupsSequence=positions,
        SharedFunctionalGroupsSequence=[axes],
    )
    findings = finding(10, 100, 40, 130, frame=3), finding(50, 0, 120, 20, frame=4, score=0.7)
    open_exam(page, tmp_path, [scored(dataset, tmp_path / "volume.dcm", *findings)])


@pytest.fixture(scope="module")
def crowded(tmp_path_factory, risk_model):
    """The output for an exam with a volume, a repeat and many skipped files, and the exam's result."""
    folder, tags = (
        tmp_path_factory.mktemp("crowded"),
        {"PatientID": "<img src=x>../&amp;", "PatientAge": "044Y"},
    )
    write_exam(folder / "in", **tags)
    save(mammogram(np.stack([breast(0), breast(1)]), **tags), folder / "in" / "volume.dcm")
    save(mammogram(breast(5), AcquisitionDateTime="20200102235959", **tags), folder / "in" / "repeat.dcm")
    for number in range(9):
        save(mammogram(ViewPosition="ML", **tags), folder / "in" / f"{number}.dcm")
    (exam,) = predict(folder / "in", folder / "out", detector=Boxer(), risk_model=risk_model).exams
    return next(folder.glob("out/report_pages/*/index.html")), exam


def test_the_list_leads_to_the_hanging_and_the_risk_curve_and_text_stays_text(page, crowded):
    (path, exam), requests = crowded, []
    page.on("request", lambda request: requests.append(request.url))
    page.goto((path.parents[2] / "report.html").as_uri())
    follow(page, exam.identity.patient_id)

    assert page.locator("h1").inner_text() == exam.identity.patient_id
    first_row = sorted(page.locator(".view").all()[:4], key=lambda one: one.bounding_box()["x"])
    assert [one.get_attribute("data-view") for one in first_row] == ["R CC", "L CC", "R MLO", "L MLO"]
    assert f"{exam.detection_score:.3f}" in page.locator("#detection .big").inner_text()
    shown = [float(text.rstrip("%")) / 100 for text in page.locator(".curve .value").all_text_contents()]
    assert shown == pytest.approx(exam.risk.by_year, abs=5e-4)
    assert "2.6%" in page.locator("#risk").inner_text()
    assert exam.assessments[1].model.name in page.locator("#cards").text_content()
    assert all(url.startswith(path.parents[2].as_uri()) for url in requests)


def test_a_repeat_is_named_beside_its_picture_and_no_caption_covers_a_picture(page, crowded):
    page.goto(crowded[0].as_uri())
    exposures = page.locator("figcaption", has_text="exposure")
    assert sorted(exposures.locator(".details > :first-child").all_inner_texts()) == [
        "exposure 1 of 2",
        "exposure 2 of 2",
    ]
    for one in page.locator(".view").all():
        label, stage, box = (one.locator(part).bounding_box() for part in ("b", ".stage", ".finding rect"))
        assert label["y"] + label["height"] <= stage["y"]
        assert abs(middle(label)[0] - middle(box)[0]) < 80


def test_an_age_in_the_header_is_not_called_missing(crowded):
    exam = crowded[1]
    risk = replace(exam.risk, saliency={"age": 1.0, "weight": 0.5})
    exam = replace(exam, assessments=(replace(exam.assessments[1], risk=risk),), images=())
    card = CARD.model_copy(update={"task": "risk"})
    text = exam_page(exam, Hanger().hanging(exam), [card])[EXAM_PAGE].decode()
    assert "44 years" in text
    assert 'age <span class="quiet">in the header, but' in text
    assert 'weight <span class="quiet">not given' in text


@pytest.mark.parametrize("paper", ["A4", "Letter"])
def test_a_crowded_exam_prints_on_one_page(page, crowded, paper):
    page.goto(crowded[0].as_uri())
    assert printed_pages(page, paper) == 1


def test_very_many_findings_run_on_to_another_page_and_cover_nothing(page, tmp_path):
    findings = [finding(at, 100, at + 20, 120) for at in range(90)]
    open_exam(page, tmp_path, [scored(mammogram(), tmp_path / "a.dcm", *findings)])
    while_printing(page)
    last = page.locator(".lesion").last.bounding_box()
    assert page.locator("#viewer").bounding_box()["height"] > 250
    assert last["y"] + last["height"] < page.locator("#cards").bounding_box()["y"]


def test_on_a_tablet_the_scores_are_in_sight_and_the_page_scrolls(page, crowded):
    page.set_viewport_size(TABLET)
    page.goto(crowded[0].as_uri())
    expect(page.locator("#detection .big")).to_be_in_viewport()
    assert page.evaluate("document.documentElement.scrollWidth") == TABLET["width"]
    x, y = middle(view(page, "L CC").bounding_box())
    page.mouse.move(x, y)
    page.mouse.wheel(0, 100)
    page.wait_for_function("scrollY === 100")

    touch = page.context.new_cdp_session(page)

    def slide(start, end):
        for step, kind in enumerate(("touchStart", *["touchMove"] * 4)):
            places = np.add(start, np.subtract(end, start) * step / 4)
            fingers = [{"x": x + dx, "y": y - 100 + dy, "id": at} for at, (dx, dy) in enumerate(places)]
            touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})
        touch.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})

    before = box_in(page, "R CC")["width"]
    slide([(-20, 0), (20, 0)], [(-60, 0), (60, 0)])
    assert box_in(page, "R CC")["width"] == pytest.approx(3 * before, rel=0.05)
    page.keyboard.press("0")
    slide([(0, 0)], [(0, -80)])
    page.wait_for_function("scrollY > 130")


@pytest.mark.parametrize("ways", [EIGHT_WAYS[:4], EIGHT_WAYS[4:]], ids=["mirrored", "turned"])
def test_boxes_are_drawn_on_their_pixels_with_chest_walls_back_to_back(page, tmp_path, ways):
    results = []
    for (side, name), way in zip(FOUR_VIEWS, ways, strict=True):
        spotted = breast(0, name) // 2
        spotted[100:112, 30:50] = np.random.default_rng(0).integers(3600, 4096, (12, 20))
        medial = "R" if side == "L" else "L"
        pixels, tag = turned(spotted, ("A", medial if name == "CC" else f"F{medial}"), way)
        dataset = mammogram(pixels, ImageLaterality=side, ViewPosition=name, PatientOrientation=tag)
        ys, xs = np.nonzero(pixels >= 3600)
        box = Box(*map(float, (xs.min(), ys.min(), xs.max() + 1, ys.max() + 1)))
        results.append(scored(dataset, tmp_path / f"{side}{name}.dcm", finding(*box)))
    open_exam(page, tmp_path, results)
    labels = [" ".join(label) for label in FOUR_VIEWS]
    drawn = [
        (label, view(page, label).locator(".stage").bounding_box(), box_in(page, label)) for label in labels
    ]
    page.uncheck("#boxes")
    screen = grey(page)
    for label, stage, box in drawn:
        top, left = round(stage["y"]), round(stage["x"])
        ys, xs = np.nonzero(
            screen[top : top + round(0.7 * stage["height"]), left : left + round(stage["width"])] > 200
        )
        spot = (left + xs.min(), top + ys.min(), np.ptp(xs) + 1, np.ptp(ys) + 1)
        assert spot == pytest.approx((box["x"], box["y"], box["width"], box["height"]), abs=3)
        assert (xs.mean() < stage["width"] / 2) == label.startswith("L")
        assert ys.mean() < stage["height"] / 2


@pytest.mark.parametrize(
    ("rows", "spacings", "unit"),
    [(315, (0.9, 0.9), "mm"), (512, (0.9, 0.45), "mm"), (315, (None, None), "pixels")],
    ids=["a larger field", "smaller pixels", "a larger field without a spacing"],
)
def test_all_views_have_one_scale_which_the_bar_and_the_ruler_tell(page, tmp_path, rows, spacings, unit):
    results, lengths = [], []
    for side, height, spacing in zip("LR", (256, rows), spacings, strict=True):
        pixels = 30 * (spacings[0] / spacing if spacing else 1)
        dataset = mammogram(
            breast(0, rows=height), ImageLaterality=side, ImagerPixelSpacing=spacing and [spacing] * 2
        )
        results.append(scored(dataset, tmp_path / f"{side}.dcm", finding(10, 110, 10 + pixels, 110 + pixels)))
        lengths.append(pixels * (spacing or 1))
    open_exam(page, tmp_path, results)

    def check():
        left, right = box_in(page, "L MLO"), box_in(page, "R MLO")
        assert left["width"] == pytest.approx(right["width"], rel=0.005)
        bar = view(page, "R MLO").locator(".scale-bar")
        number, named = bar.text_content().split()
        share = outline_of(bar.locator("path").last)["width"] / right["width"]
        assert (float(number), named) == (pytest.approx(share * lengths[1], rel=0.01), unit)
        return right

    box = check()
    page.get_by_role("button", name="Ruler").click()
    drag(page, (box["x"], box["y"]), (box["x"] + box["width"], box["y"]))
    number, named = page.locator(".ruler").text_content().split()
    assert (float(number), named) == (pytest.approx(lengths[1], abs=0.6), unit)
    page.keyboard.press("+")
    assert check()["width"] > box["width"]
    while_printing(page)
    check()


def test_choosing_a_finding_shows_it_in_both_views(page, tmp_path):
    linked = {"lesion": 1, "in_both_views": True, "quadrant": Quadrant("upper_outer"), "place": Place(14, 52)}
    results = left_views(
        tmp_path, finding(20, 90, 36, 106, **linked), finding(50, 140, 66, 156, score=0.8, **linked)
    )
    open_exam(page, tmp_path, results)
    assert page.locator(".lesion p").all_text_contents() == [
        "left, upper outer, 14 mm, 52 mm from the nipple, in both views"
    ]
    whole = box_in(page, "L CC")["width"]
    page.get_by_role("button", name="L MLO 0.80").click()
    for label in ("L CC", "L MLO"):
        box, stage = box_in(page, label), view(page, label).locator(".stage").bounding_box()
        assert middle(box) == pytest.approx(middle(stage), abs=2)
        assert box["width"] > 2 * whole


def test_a_lesion_is_worded_from_the_view_that_knows_its_half_and_a_turned_view_is_named(page, tmp_path):
    linked = {"lesion": 1, "in_both_views": True}
    upper = finding(50, 140, 66, 156, score=0.8, place=Place(half=Half.UPPER), **linked)
    cc, mlo = left_views(tmp_path, finding(20, 90, 36, 106, **linked), upper)
    open_exam(page, tmp_path, [cc, replace(mlo, landmarks=Landmarks(is_upside_down=True))])
    assert page.locator(".lesion p").all_text_contents() == ["left, upper on MLO, in both views"]
    assert page.locator(".view", has_text="upside down?").get_attribute("data-view") == "L MLO"


def test_an_unlinked_finding_gets_an_arc_at_its_distance_from_the_nipple_in_the_other_view(page, tmp_path):
    cc, mlo = finding(52, 80, 68, 96, lesion=1), finding(5, 5, 15, 15, score=0.1, lesion=2)
    open_exam(page, tmp_path, left_views(tmp_path, cc, mlo, landmarks=Landmarks(Point(90, 128), None)))
    page.keyboard.press("f")
    arc = view(page, "L MLO").locator(".arc path").last
    edges = arc.evaluate("(path) => ['x', 'y', 'width', 'height'].map((name) => path.getBBox()[name])")
    assert edges == pytest.approx([40, 78, 50, 100], abs=0.5)
    page.keyboard.press("Escape")
    assert page.locator(".arc").count() == 0


@pytest.mark.usefixtures("volume")
def test_the_slider_goes_through_a_volume_by_depth_and_shows_each_box_on_its_slice(page, tmp_path):
    def shown():
        picture = PIL.Image.open(tmp_path / page.locator(".overview img").get_attribute("src"))
        depth = round(breast().mean() / 4095 * 255 / np.mean(picture)) - 1
        boxes = page.locator(".finding:visible text").all_text_contents()
        return page.locator("output").inner_text(), depth, boxes

    slider = page.get_by_label("Slice of L MLO")
    assert shown() == ("3", 1, ["0.90"])
    slider.press("ArrowRight")
    assert shown() == ("1", 2, [])
    slider.press("PageUp")
    assert shown()[1] == 1
    slider.press("PageDown")
    assert shown()[1] == 2
    page.get_by_role("button", name="0.70, frame 4").click()
    assert shown() == ("4", 3, ["0.70"])


@pytest.mark.usefixtures("volume")
def test_a_trackpads_tiny_steps_add_up_to_a_slice_and_a_mouses_notch_is_one(page):
    def depth_after(*steps):
        for step in steps:
            page.locator(".stage > svg").dispatch_event("wheel", {"deltaY": step, "bubbles": True})
        return page.get_by_label("Slice of L MLO").input_value()

    assert [depth_after(*[2] * 10), depth_after(*[2] * 20), depth_after(-120)] == ["1", "2", "1"]


@pytest.mark.usefixtures("volume")
def test_a_volume_prints_its_findings_slice_wherever_it_was_scrolled(page):
    for key in ("1", "PageDown", "+", "+", "ArrowUp", "ArrowUp", "ArrowUp"):
        page.keyboard.press(key)
    while_printing(page)
    assert page.locator(".finding:visible").get_attribute("data-frame") == "3"
    assert page.locator(".stage :is(img, image):visible").get_attribute("href") == "0-3.jpg"
    assert page.locator(".details").inner_text() == "frame 3 of 4"
    expect(page.locator(".finding:visible rect")).to_be_in_viewport(ratio=1)


def test_the_keyboard_zooms_pans_windows_and_toggles(page, tmp_path):
    open_exam(page, tmp_path, left_views(tmp_path, finding(30, 150, 50, 170), finding(30, 150, 50, 170)))
    stage = view(page, "L CC").locator(".stage")
    home, plain = box_in(page, "L CC"), grey(stage).mean()
    for key in "1++":
        page.keyboard.press(key)
    zoomed = box_in(page, "L CC")
    assert zoomed["width"] == pytest.approx(1.96 * home["width"], rel=0.01)
    page.keyboard.press("ArrowDown")
    assert box_in(page, "L CC")["y"] < zoomed["y"] - 20
    page.keyboard.press("0")
    assert box_in(page, "L CC") == home

    page.get_by_label("Level").fill("0.3")
    assert grey(stage).mean() > plain + 15
    page.keyboard.press("0")
    page.keyboard.press("b")
    assert page.locator("rect:visible").count() == 0


def test_tab_never_chooses_a_covered_view(page, tmp_path):
    open_exam(page, tmp_path, left_views(tmp_path, finding(30, 150, 50, 170), finding(30, 150, 50, 170)))
    for key in ("1", "Enter", "Tab"):
        page.keyboard.press(key)
    assert [one.get_attribute("data-view") for one in page.locator(".view:visible").all()] == ["L CC"]
    assert page.evaluate("document.activeElement.closest('.view')") is None


def test_a_dashed_box_stands_out_from_an_inverted_picture(page, tmp_path):
    open_exam(page, tmp_path, [scored(mammogram(), tmp_path / "a.dcm", finding(140, 20, 170, 50, score=0.1))])
    page.keyboard.press("i")
    box, screen = box_in(page, "L MLO"), grey(page)
    x, y = round(box["x"]), round(box["y"])
    across_its_edge = screen[y + 10 : y + 50, x - 6 : x + 6]
    assert across_its_edge[:, 0].min() > 230
    assert across_its_edge.min(axis=1).max() < 110
