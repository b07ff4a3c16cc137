import io
import re

import numpy as np
import PIL.Image
import pytest

from mammocast import predict
from mammocast.exams.pixels.mammogram import load_mammogram
from mammocast.exams.results import Assessment, Box, ExamResult, Finding, ImageResult, ModelId
from mammocast.reports.hanging import Hanger
from mammocast.reports.html import EXAM_PAGE, exam_page, index_page
from tests.support.dicom import FOUR_VIEWS, breast, described, item, mammogram, save, write_exam
from tests.support.turning import EIGHT_WAYS, turned


@pytest.fixture
def page(browser):
    with browser.new_context(viewport={"width": 1600, "height": 900}) as context:
        yield context.new_page()


def open_exam(page, folder, card, results):
    hanger = Hanger()
    for result in results:
        hanger.add(load_mammogram(result.image), result)
    scores = dict.fromkeys(("detection_score", "left_score", "right_score"), 0.9)
    assessment = Assessment(ModelId("detection", "test", ""), scores, images=tuple(results))
    exam = ExamResult(results[0].image.identity, (assessment,), tuple(results))
    for name, content in exam_page(exam, hanger.hanging(exam), [card]).items():
        (folder / name).write_bytes(content)
    page.goto((folder / EXAM_PAGE).as_uri())


def test_the_list_leads_to_the_hanging_and_the_risk_curve_and_text_stays_text(
    page, detector, risk_model, tmp_path
):
    patient = "<img src=x>../&amp;"
    (exam,) = predict(
        write_exam(tmp_path / "exam", PatientID=patient),
        tmp_path / "out",
        detector=detector,
        risk_model=risk_model,
    ).exams
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto((tmp_path / "out" / "report.html").as_uri())
    page.get_by_role("link", name=patient, exact=True).click()
    page.wait_for_load_state()

    assert page.locator("h1").inner_text() == patient
    views = sorted(page.locator(".view").all(), key=lambda view: view.bounding_box()["x"])
    assert [view.get_attribute("data-view") for view in views] == ["R CC", "L CC", "R MLO", "L MLO"]
    assert f"{exam.detection_score:.3f}" in page.locator("#detection .big").inner_text()
    shown = [float(text.rstrip("%")) / 100 for text in page.locator(".curve .value").all_text_contents()]
    assert shown == pytest.approx(exam.risk.by_year, abs=5e-4)
    assert "2.6%" in page.locator("#risk").inner_text()
    assert "microcalcifications" in page.locator("main").inner_text()
    assert len(requests) == 6
    assert all(url.startswith((tmp_path / "out").as_uri()) for url in requests)


@pytest.mark.parametrize("ways", [EIGHT_WAYS[:4], EIGHT_WAYS[4:]], ids=["mirrored", "turned"])
def test_boxes_are_drawn_on_their_pixels_with_chest_walls_back_to_back(page, detector, tmp_path, ways):
    results = []
    for (side, view), way in zip(FOUR_VIEWS, ways, strict=True):
        spotted = breast(0, view) // 2
        spotted[100:112, 30:50] = 4095
        medial = "R" if side == "L" else "L"
        pixels, tag = turned(spotted, ("A", medial if view == "CC" else f"F{medial}"), way)
        dataset = mammogram(pixels, ImageLaterality=side, ViewPosition=view, PatientOrientation=tag)
        image = described(save(dataset, tmp_path / f"{side}{view}.dcm"))
        ys, xs = np.nonzero(pixels == 4095)
        box = Box(*map(float, (xs.min(), ys.min(), xs.max() + 1, ys.max() + 1)))
        results.append(ImageResult(image, 0.9, (Finding(box, 1, 0.9, True),)))
    open_exam(page, tmp_path, detector.card, results)
    drawn = [
        (view.get_attribute("data-view"), view.bounding_box(), view.locator("rect").bounding_box())
        for view in page.locator(".view").all()
    ]
    page.uncheck("#boxes")
    page.add_style_tag(content="figcaption { display: none }")
    screen = np.asarray(PIL.Image.open(io.BytesIO(page.screenshot())).convert("L"))
    assert len(drawn) == 4
    for label, view, box in drawn:
        top, left = round(view["y"]), round(view["x"])
        ys, xs = np.nonzero(
            screen[top : top + round(0.7 * view["height"]), left : left + round(view["width"])] > 200
        )
        spot = (left + xs.min(), top + ys.min(), np.ptp(xs) + 1, np.ptp(ys) + 1)
        assert spot == pytest.approx((box["x"], box["y"], box["width"], box["height"]), abs=4)
        assert (xs.mean() < view["width"] / 2) == label.startswith("L")
        assert ys.mean() < view["height"] / 2


def test_the_scroller_goes_through_a_volume_by_depth_and_shows_each_box_on_its_slice(
    page, detector, tmp_path
):
    depths = [2, 0, 1, 3]
    positions = [item(PlanePositionSequence=[item(ImagePositionPatient=[0, 0, depth])]) for depth in depths]
    axes = item(PlaneOrientationSequence=[item(ImageOrientationPatient=[1, 0, 0, 0, 1, 0])])
    volume = np.stack([breast() // (1 + depth) for depth in depths])
    dataset = mammogram(
        volume,
        WindowCenter=2048,
        WindowWidth=4096,
        PerFrameFunctionalGroupsSequence=positions,
        SharedFunctionalGroupsSequence=[axes],
    )
    image = described(save(dataset, tmp_path / "volume.dcm"))
    findings = (Finding(Box(10, 100, 40, 130), 3, 0.9, True), Finding(Box(50, 150, 70, 170), 4, 0.7, True))
    open_exam(page, tmp_path, detector.card, [ImageResult(image, 0.9, findings)])

    def shown():
        picture = PIL.Image.open(tmp_path / page.locator("image").get_attribute("href"))
        depth = round(breast().mean() / 4095 * 255 / np.mean(picture)) - 1
        boxes = page.locator(".finding:visible text").all_text_contents()
        return page.locator("output").inner_text(), depth, boxes

    assert shown() == ("3", 1, ["0.90"])
    page.get_by_label("Slice of L MLO").press("ArrowRight")
    assert shown() == ("1", 2, [])
    page.get_by_role("button", name="0.70 in frame 4").click()
    assert shown() == ("4", 3, ["0.70"])


def test_the_keyboard_zooms_pans_windows_toggles_and_finds(page, detector, tmp_path):
    def box():
        return page.locator("rect").bounding_box()

    def brightness():
        return np.mean(PIL.Image.open(io.BytesIO(page.locator(".view > svg").screenshot())).convert("L"))

    image = described(save(mammogram(), tmp_path / "a.dcm"))
    open_exam(
        page,
        tmp_path,
        detector.card,
        [ImageResult(image, 0.9, (Finding(Box(30, 150, 50, 170), 1, 0.9, True),))],
    )
    home, plain = box(), brightness()
    for key in "1++":
        page.keyboard.press(key)
    zoomed = box()
    assert zoomed["width"] == pytest.approx(1.96 * home["width"], rel=0.05)
    page.keyboard.press("ArrowDown")
    assert box()["y"] < zoomed["y"] - 20
    page.keyboard.press("0")
    assert box() == home

    for _ in range(60):
        page.get_by_label("Level").press("ArrowLeft")
    assert brightness() > plain + 15
    page.keyboard.press("0")
    page.keyboard.press("b")
    assert not page.locator("rect").is_visible()
    page.keyboard.press("f")
    found, view = box(), page.locator(".view").bounding_box()
    assert found["y"] + found["height"] / 2 == pytest.approx(view["y"] + view["height"] / 2, abs=3)
    assert found["width"] > 1.5 * home["width"]


@pytest.mark.parametrize("paper", ["A4", "Letter"])
def test_a_crowded_exam_prints_on_one_page(page, detector, risk_model, tmp_path, paper):
    write_exam(tmp_path / "in", views=FOUR_VIEWS)
    save(mammogram(np.stack([breast(0), breast(1)])), tmp_path / "in" / "volume.dcm")
    save(mammogram(breast(5)), tmp_path / "in" / "repeat.dcm")
    for number in range(9):
        save(mammogram(ViewPosition="ML"), tmp_path / "in" / f"{number}.dcm")
    predict(tmp_path / "in", tmp_path / "out", detector=detector, risk_model=risk_model)
    page.goto(next(tmp_path.glob("out/report_pages/*/index.html")).as_uri())
    assert len(re.findall(rb"/Type /Page\b", page.pdf(format=paper))) == 1


def test_a_list_of_100_000_exams_sorts_searches_and_pages(page, detector, risk_model, tmp_path):
    def patients():
        return page.locator("#exams tbody a").all_inner_texts()

    def row(number):
        score, risk = [number / 1e5, number >= 99_990], [(1e5 - number) / 1e6, 0]
        numbers = [None] * 4 if number == 7 else [score, score, score, risk]
        return [
            f"{number:024x}",
            f"P{number}",
            "2020-01-02",
            f"</script>{number}",
            "1.2",
            4,
            *numbers,
            "a note",
        ]

    cards = [detector.card, risk_model.card]
    (tmp_path / "report.html").write_text(
        "".join(index_page(map(row, range(100_000)), cards)), encoding="utf-8"
    )
    page.goto((tmp_path / "report.html").as_uri())
    assert (page.locator("h1").inner_text(), patients()[:2], len(patients())) == (
        "100,000 exams",
        ["P99999", "P99998"],
        100,
    )
    page.get_by_role("button", name="Five-year risk").press("Enter")
    assert patients()[6:8] == ["P6", "P8"]
    page.get_by_role("button", name="Next").click()
    page.reload()
    assert patients()[0] == "P101"
    page.keyboard.press("/")
    page.keyboard.insert_text("p4242 </SCRIPT>")
    assert patients() == ["P4242", *(f"P4242{digit}" for digit in range(10))]
    page.fill("#search", "")
    page.check("#only-flagged")
    assert len(patients()) == 10
