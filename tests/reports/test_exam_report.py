import io

import numpy as np
import PIL.Image
import pytest

from mammocast import predict
from mammocast.exams.mammogram import load_mammogram
from mammocast.exams.results import Box, ExamResult, Finding, ImageResult
from mammocast.reports.hanging import Hanger
from mammocast.reports.html import EXAM_PAGE, exam_page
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
    exam = ExamResult(results[0].image.identity, 0.9, 0.9, 0.9, None, tuple(results), (), ())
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
