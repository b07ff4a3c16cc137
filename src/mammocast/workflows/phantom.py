"""`phantom`: synthetic exams with known truth, to try and test the software on."""

from pathlib import Path

from mammocast.errors import MammocastError, option
from mammocast.phantom.cohort import write_cohort
from mammocast.phantom.risk_cohort import write_risk_cohort
from mammocast.progress import Progress, silent


def write_phantoms(
    out: str | Path,
    patients: int = 1,
    *,
    seed: int = 0,
    cancer_fraction: float = 0.5,
    dbt: bool = False,
    risk: bool = False,
    rows: int | None = None,
    slices: int = 24,
    in_space: bool = False,
    progress: Progress = silent,
) -> Path:
    """Write synthetic four-view DICOM exams, with tables of the truth about them.

    The same arguments give the same files, and patients of different seeds have different ids.

    Args:
        out: A new or empty folder.
        patients: How many patients to make.
        seed: The seed of all random choices.
        cancer_fraction: The share of patients with cancer. A risk cohort draws its own outcomes instead.
        dbt: Whether to write tomosynthesis volumes, each with its synthetic 2D image.
        risk: Whether to write a cohort for risk, with prior exams, follow-up and risk factors.
        rows: The images' height, from 200 to 6000. The default is 2048, or 1024 for `dbt` and 200 for `risk`.
        slices: The slices in each volume, from 4 to 200.
        in_space: Whether a lesion's two views show one point in space. `outcomes.csv` then gives each
            cancer's side and quadrant.
        progress: A function that wraps each long loop, to show its progress.

    Returns:
        The folder. Its `images.csv` lists the images, and its `outcomes.csv` the truth about each exam.

    Example:
        ```python
        folder = mammocast.write_phantoms("phantoms", patients=2, rows=512)
        mammocast.predict(folder, "results")
        ```
    """
    if risk and dbt:
        raise MammocastError(f"{option('risk')} makes 2D exams. Leave out {option('dbt')}.")
    if risk and in_space:
        raise MammocastError(f"{option('risk')} makes exams without lesions. Leave out {option('in_space')}.")
    if rows is None:
        rows = 200 if risk else 1024 if dbt else 2048
    _require_between("patients", patients, 1)
    _require_between("seed", seed, 0)
    _require_between("cancer_fraction", cancer_fraction, 0, 1)
    _require_between("rows", rows, 200, 6000)
    _require_between("slices", slices, 4, 200)
    folder = Path(out)
    if risk:
        write_risk_cohort(folder, patients, seed=seed, rows=rows, progress=progress)
    else:
        write_cohort(
            folder,
            patients,
            seed=seed,
            cancer_fraction=cancer_fraction,
            rows=rows,
            slices=slices if dbt else None,
            in_space=in_space,
            progress=progress,
        )
    return folder


def _require_between(name: str, value: float, low: float, high: float | None = None) -> None:
    if not (low <= value and (high is None or value <= high)):
        allowed = f"at least {low}" if high is None else f"from {low} to {high}"
        raise MammocastError(f"{option(name)} must be {allowed}, not {value}.")
