"""Finding a patient's earlier exams, for a risk model that uses them."""

from collections.abc import Sequence
from pathlib import Path

from mammocast.exams.evidence import is_placeholder
from mammocast.exams.source import Source
from mammocast.pacs.connection import OutageError, PacsError, RequestError
from mammocast.pacs.priors import fetch_priors
from mammocast.service.inbox import Inbox
from mammocast.service.verdicts import Question


class PriorsUnavailableError(Exception):
    """The PACS did not hand them over. `held_files` are the earlier images that the service holds."""

    def __init__(self, cause: Exception, held_files: Sequence[Source]) -> None:
        super().__init__(f"prior exams could not be fetched: {cause}")
        self.held_files, self.may_pass = held_files, isinstance(cause, OutageError)


def prior_files(inbox: Inbox, question: Question, folder: Path) -> list[Source]:
    """The patient's other images that the service still holds, and those that it fetches into `folder`."""
    identities = [image.identity for image in question.images if image.is_held and image.identity.exam_date]
    patients = {identity.patient_id for identity in identities}
    if len(patients) != 1 or any(map(is_placeholder, patients)):
        return []
    rows = inbox.database.rows(
        "SELECT images.* FROM images JOIN studies ON id = study "
        "WHERE images.patient_id = ? AND is_held AND exam_date < ?",
        identities[0].patient_id,
        str(identities[0].exam_date),
    )
    held = [Source(row["instance_uid"], inbox.path_of(row)) for row in rows]
    if not inbox.settings.priors_from:
        return held
    try:
        return held + fetch_priors(inbox.settings.priors_from, identities[0], folder)
    except (PacsError, RequestError) as error:
        raise PriorsUnavailableError(error, held) from None
