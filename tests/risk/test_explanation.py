import io
from datetime import date

import numpy as np
import PIL.Image
import pytest
import torch

from mammocast import predict
from mammocast.cohort.risk_factors import RiskFactors
from mammocast.exams.exam import Laterality, View
from mammocast.exams.pixels.mammogram import load_mammogram
from mammocast.phantom.breast import Anatomy, Outline
from mammocast.phantom.dicom import Study, as_mammogram, stored_values
from mammocast.risk.explanation import EncodedView, risk_maps
from mammocast.risk.views import PreparedView
from tests.support.dicom import write_exam
from tests.support.running import rows


@pytest.mark.parametrize(("is_mirrored", "across"), [(False, 0.25), (True, 0.75)])
def test_heat_lies_where_a_feature_that_raises_the_risk_peaked(is_mirrored, across):
    maps = torch.zeros(2, 8, 8)
    maps[0, 6, 2] = maps[1, 1, 5] = 1
    view = PreparedView(None, np.zeros((256, 256), np.uint16), is_mirrored)
    (heat,) = risk_maps([view], [EncodedView.of(maps)], torch.tensor([[1.0, -3.0]]), 32)
    centre = (
        np.average(np.indices(heat.shape).reshape(2, -1) + 0.5, axis=1, weights=heat.ravel()) / heat.shape
    )
    assert centre == pytest.approx((0.75, across), abs=0.01)
    assert heat.max() == 255


def test_saliency_is_the_size_of_the_risks_gradient(risk_model, tmp_path):
    (exam,) = predict(
        write_exam(tmp_path / "exam"), tmp_path / "out", tasks="risk", risk_model=risk_model
    ).exams
    views = [risk_model.reader.prepare(load_mammogram(one.image)) for one in exam.images]
    with torch.inference_mode():  # as a caller's own code may
        no, yes = (
            risk_model.aggregate(
                views, risk_model.encode(views), RiskFactors(history={"prior_breast_cancer": answer}), []
            )
            for answer in (False, True)
        )
    assert abs(yes.by_year[-1] - no.by_year[-1]) == pytest.approx(no.saliency["prior_breast_cancer"], rel=0.1)
    (row,) = rows(tmp_path / "out" / "risk_explanations.csv")
    for prefix, count in (("weight_", 4), ("density_", 4)):
        shares = [float(cell) for name, cell in row.items() if name.startswith(prefix)]
        assert (len(shares), sum(shares)) == (count, pytest.approx(1))
    assert float(row["saliency_age"]) == pytest.approx(exam.risk.saliency["age"])


@pytest.mark.parametrize("mottled_side", ["L", "R"])
def test_the_reports_risk_map_lies_on_the_tissue_that_carries_the_risk(browser, tmp_path, mottled_side):
    rng, study = np.random.default_rng(0), Study("P", date(2020, 1, 1), 50, "")
    for number, (side, view) in enumerate((side, view) for side in Laterality for view in View):
        outline = Outline(rng, Anatomy(120, 88, 0.5), view, 400)
        density = outline.parenchyma().density(0.5, nodularity=side == mottled_side) + outline.muscle()
        stored = stored_values(outline.exposed(density))[:, :: -1 if side == "R" else 1]
        as_mammogram(stored, study, side, view, number, synthetic=False).save_as(
            tmp_path / f"{number}.dcm", enforce_file_format=True
        )
    predict(tmp_path, tmp_path / "out", tasks="risk", risk_model="phantom-risk")

    page = browser.new_page()
    page.goto(next(tmp_path.glob("out/report_pages/*/index.html")).as_uri())
    assert "A demonstration" in page.locator("#risk").inner_text()

    def tint(label):
        picture = np.asarray(
            PIL.Image.open(io.BytesIO(page.locator(f'[data-view="{label}"] svg').screenshot())), int
        )
        return np.clip(picture[..., 0] - picture[..., 1], 0, None), picture[..., 1] > 20

    (hot, is_tissue), (cool, _) = (
        tint(f"{side} CC") for side in (mottled_side, "LR".replace(mottled_side, ""))
    )
    assert hot.sum() > 1.5 * cool.sum()
    assert (hot * is_tissue).sum() > 0.8 * hot.sum()
    page.uncheck("#risk-maps")
    assert tint(f"{mottled_side} CC")[0].max() < 10
    page.close()
