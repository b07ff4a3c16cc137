import json

import pytest

from mammocast import predict
from tests.support.running import rows

# The stored detector's calibration is so steep that it magnifies a processor's last digits.
TOLERANCES = {"detection_score": 5e-3, "left_score": 5e-3, "right_score": 5e-3} | {
    f"risk_{year}y": 1e-5 for year in range(1, 6)
}


def test_stored_models_give_the_stored_numbers_in_the_stored_folder(stored):
    before = rows(stored / "results" / "exam_scores.csv")
    claim = stored / "results" / ".progress" / "inputs.json"
    claim.write_text(json.dumps({"inputs": [str(stored / "exams")]}))
    predict(stored / "exams", stored / "results", detector=stored / "detector", risk_model=stored / "risk")
    after = rows(stored / "results" / "exam_scores.csv")
    assert len(before) == 2
    for old, new in zip(before, after, strict=True):
        assert (new["exam_id"], new["notes"]) == (old["exam_id"], old["notes"])
        for column, tolerance in TOLERANCES.items():
            assert float(new[column]) == pytest.approx(float(old[column]), abs=tolerance)
