"""From a public data set's download to image, box and outcome tables."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from mammocast.cohort.rules import FollowUpMeaning
from mammocast.datasets.importers.cbis_ddsm import read_cbis_ddsm
from mammocast.datasets.importers.cmmd import read_cmmd
from mammocast.datasets.importers.download import Download
from mammocast.datasets.importers.duke_dbt import read_duke_dbt
from mammocast.datasets.importers.embed import read_embed
from mammocast.datasets.importers.imported import Imported, write_imported
from mammocast.datasets.importers.rsna import read_rsna
from mammocast.datasets.importers.vindr import read_vindr
from mammocast.errors import MammocastError, option
from mammocast.files import atomic_path, require_new_folder
from mammocast.progress import Progress, silent
from mammocast.tables.table import column_key
from mammocast.workflows.build_cohort import build_cohort

IMPORTERS: dict[str, Callable[[Download, Progress], Imported]] = {
    "cbis-ddsm": read_cbis_ddsm,
    "bcs-dbt": read_duke_dbt,
    "cmmd": read_cmmd,
    "vindr-mammo": read_vindr,
    "rsna-2023": read_rsna,
    "embed": read_embed,
}
_SPELLINGS = {column_key(name): name for name in IMPORTERS} | {
    **dict.fromkeys(("duke", "dukedbt", "dukebcsdbt"), "bcs-dbt"),
    **{"cbis": "cbis-ddsm", "vindr": "vindr-mammo", "rsna": "rsna-2023"},
}


def import_cohort(
    dataset: str,
    folder: str | Path,
    out: str | Path,
    *,
    birads_as_truth: bool = False,
    progress: Progress = silent,
) -> Imported:
    """Turn a public data set's download into image, box and outcome tables. The images stay where they are.

    Args:
        dataset: "cbis-ddsm", "bcs-dbt", "cmmd", "vindr-mammo", "rsna-2023" or "embed".
        folder: The download, with its published tables and any part of its images, at any depth.
        out: A new folder for the tables.
        birads_as_truth: In VinDr-Mammo, which has no pathology, take BI-RADS 4 and 5 for cancer.
        progress: Wraps each long loop, to show its progress.

    Returns:
        Each image with its labels or the reason why it was left out, and notes.

    Example:
        ```python
        mammocast.import_cohort("cbis-ddsm", "downloads/CBIS-DDSM", "cbis")
        ```
    """
    if not (name := _SPELLINGS.get(column_key(dataset))):
        raise MammocastError(f"There is no importer for {dataset!r}. Choose one of {', '.join(IMPORTERS)}.")
    if birads_as_truth and name != "vindr-mammo":
        raise MammocastError(
            f"{option('birads_as_truth')} is for vindr-mammo alone, since {name} has pathology. Drop it."
        )
    out = Path(out).resolve()
    require_new_folder(out)
    read = partial(read_vindr, birads_as_truth=True) if birads_as_truth else IMPORTERS[name]
    imported = read(Download(Path(folder)), progress)
    with atomic_path(out) as draft:
        write_imported(draft, name, imported)
        if "registry.csv" in imported.tables:
            # The set's cancers come from its own exams, so none is known after a woman's last.
            cohort = build_cohort(
                draft / "exams.csv",
                draft / "registry.csv",
                draft / "outcomes.csv",
                followup_means=FollowUpMeaning.END_OF_FOLLOW_UP,
            )
            imported = replace(imported, notes=[*imported.notes, *cohort.notes])
    return imported
