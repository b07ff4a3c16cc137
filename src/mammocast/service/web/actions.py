"""What people and programs can do to a study or a patient."""

from typing import Annotated, Any

from fastapi import APIRouter, Body, Depends, HTTPException, Request

from mammocast.service.core import Service
from mammocast.service.erasure import Erased
from mammocast.service.risk_factors import Rows
from mammocast.service.states import State
from mammocast.service.web.api import known_study
from mammocast.service.web.guard import PATIENT_ROUTES, caller, require_admin

Row = dict[str, str | bool | int | float | None]

_MAX_FACTOR_ROWS = 1000
_FACTORS = PATIENT_ROUTES + "{patient_id:path}/risk-factors"


def routes(service: Service) -> APIRouter:
    router, inbox, audit = APIRouter(tags=["Actions"]), service.inbox, service.audit

    @router.post("/api/studies/{study_uid}/score", status_code=202)
    def score_again(study_uid: str, request: Request) -> None:
        """Score the study again, after a failure or with new models."""
        study = known_study(service, study_uid)
        if not inbox.score_again(study["id"]):
            raise HTTPException(409, "Its images have been deleted. Send them again.")
        audit.record("scoring asked for", caller(request), study=study["study_uid"])

    @router.post("/api/studies/{study_uid}/send", status_code=202)
    def send_again(study_uid: str, request: Request) -> None:
        """Send the current result to the PACS, with the same UIDs."""
        study = known_study(service, study_uid)
        if not service.settings.pacs:
            raise HTTPException(409, "The service was started without a PACS.")
        if not service.outbox.send_again(study["id"]):
            raise HTTPException(409, "It has no DICOM results, or they have been deleted.")
        audit.record("sending asked for", caller(request), study=study["study_uid"])

    def remove(images: list[Any], request: Request) -> None:
        inbox.remove(images)
        for image in images:
            uid = known_study(service, image["study"])["study_uid"]
            audit.record("image removed", caller(request), study=uid, instance=image["instance_uid"])

    @router.delete("/api/studies/{study_uid}/images/{image}", status_code=202)
    def remove_image(study_uid: str, image: str, request: Request) -> None:
        """Remove an image, named by its `id` or its SOPInstanceUID. The study is scored without it."""
        with service.database.exclusive():
            images = inbox.images_of(known_study(service, study_uid)["id"])
            if not (
                named := [
                    row for row in images if f"{image}.dcm" == row["name"] or image == row["instance_uid"]
                ]
            ):
                raise HTTPException(404, "The study has no such image.")
            remove(named, request)

    @router.post("/api/studies/{study_uid}/resolve", status_code=202)
    def resolve(study_uid: str, keep: Annotated[str, Body(embed=True)], request: Request) -> None:
        """Resolve a conflict. `keep` is a patient id, or the `id` of one image of the group to keep.

        The study's other images are removed.
        """
        with service.database.exclusive():
            if (study := known_study(service, study_uid))["state"] != State.CONFLICT:
                raise HTTPException(409, f"The study has no conflict now: it is {study['state']}.")
            images = inbox.images_of(study["id"])
            groups = {
                row["exam_group"]
                for row in images
                if f"{keep}.dcm" == row["name"] or keep == row["patient_id"]
            }
            if len(groups) != 1:
                raise HTTPException(400, "`keep` must name exactly one of the study's groups of images.")
            if not (others := [row for row in images if row["exam_group"] not in groups]):
                raise HTTPException(
                    409, "The other images are in another study of this visit. Resolve it there."
                )
            remove(others, request)

    def reported(erased: Erased, event: str, request: Request) -> dict[str, Any]:
        if not erased.is_anything:
            raise HTTPException(404, "The service holds nothing under that patient id.")
        audit.record(event, caller(request), studies=erased.studies)
        return erased._asdict()

    @router.delete("/api/studies/{study_uid}", dependencies=[Depends(require_admin)])
    def erase_study(study_uid: str, request: Request) -> dict[str, Any]:
        """Erase a study with its images and results. For administrators."""
        request.state.is_path_private = True
        return reported(
            service.erasure.erase_study(known_study(service, study_uid)["id"]), "study erased", request
        )

    @router.get(_FACTORS)
    def risk_factors(patient_id: str) -> Rows:
        """The rows of risk factors that were sent for the patient."""
        return service.risk_factors.rows_of(patient_id)

    @router.put(_FACTORS)
    def put_risk_factors(patient_id: str, rows: Row | list[Row], request: Request) -> dict[str, int]:
        """Replace a patient's risk factors with one row, or a list of rows, of `predict`'s risk-factor table.

        Her studies whose images are still held are scored again.
        """
        rows = rows if isinstance(rows, list) else [rows]
        if not patient_id or len(rows) > _MAX_FACTOR_ROWS:
            raise HTTPException(400, f"Give a patient id, and at most {_MAX_FACTOR_ROWS:,} rows.")
        count = service.risk_factors.put(patient_id, rows)
        audit.record("risk factors set", caller(request), studies=count)
        return {"studies_to_score_again": count}

    @router.delete(PATIENT_ROUTES + "{patient_id:path}", dependencies=[Depends(require_admin)])
    def erase_patient(patient_id: str, request: Request) -> dict[str, Any]:
        """Erase all that the service holds of a patient. For administrators."""
        if not patient_id:
            raise HTTPException(400, "Give a patient id. Studies without one are erased singly.")
        return reported(service.erasure.erase_patient(patient_id), "patient erased", request)

    return router
