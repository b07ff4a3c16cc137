"""The share of each training stage in which the network waits for data, on phantoms."""

import tempfile
from pathlib import Path
from statistics import fmean

from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import mammocast
from mammocast.phantom.cohort import write_cohort
from mammocast.phantom.risk_cohort import write_risk_cohort

DETECTOR_STAGES = {"patch_types": 10, "patch_pathology": 10, "boxes": 10, "weak_2d": 10, "regression": 10}


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_cohort(folder / "lesions", 10, seed=0, rows=400)
        write_risk_cohort(folder / "followed", 150, seed=0)
        for train, cohort, stages in (
            (mammocast.train_detector, "lesions", DETECTOR_STAGES),
            (mammocast.train_risk, "followed", {"encoder": 50, "aggregator": 50}),
        ):
            lines = [
                'imagenet_weights = ""',
                *(f"{stage}.steps = {steps}" for stage, steps in stages.items()),
            ]
            (settings := folder / "settings.toml").write_text("\n".join(lines))
            train(folder / cohort / "images.csv", folder / f"{cohort}-model", settings=settings)
        for events in sorted(folder.rglob("events.out.*")):
            shares = EventAccumulator(str(events)).Reload().Scalars("waiting_for_data")
            print(f"{events.parent.name.split('-')[0]:<20}{fmean(share.value for share in shares):.1%}")


if __name__ == "__main__":
    main()
