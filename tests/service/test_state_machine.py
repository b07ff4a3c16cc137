"""After any order of sends, corrections, deletions, outages and kills, what is shown and what was last sent
are what `predict` gives for the study's current images, or the study says why not."""

import os
import random
import shutil
from collections import Counter
from functools import cache
from pathlib import Path
from typing import NamedTuple

import pydicom
import pytest

from mammocast import predict
from mammocast.pacs.address import Pacs
from mammocast.pacs.sending import DeliveryError
from mammocast.reports.tables import exam_row
from mammocast.service.database import Database
from mammocast.service.inbox import study_id
from mammocast.service.worker import WorkerError
from tests.support.dicom import FOUR_VIEWS, breast, mammogram, save
from tests.support.service import Brightness, Stepped

SEEDS, STEPS = (range(20), 80) if os.environ.get("SOAK") else (range(3), 50)
# The first two studies are one visit of one patient.
PATIENT_OF = {"1.1": "ANNA", "1.2": "ANNA", "1.3": "BERTA"}
SCORES = ("patient_id", "detection_score", "left_score", "right_score", "flagged")
PACS = Pacs.parse("dicom://PACS@127.0.0.1:104")  # never called: `Machine.deliver` takes its place


class Sent(NamedTuple):
    """One image as it was last sent. `fault` is "side", "implant" or "patient"."""

    study: str
    number: int
    name: str
    fault: str = ""


class Killed(BaseException):
    pass


@pytest.fixture(scope="module")
def file_of(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sent")

    @cache
    def write(image):
        side, view = FOUR_VIEWS[image.number]
        patient = PATIENT_OF[image.study]
        dataset = mammogram(
            breast(image.number + 4 * (patient == "BERTA"), view)[:, :: 1 if side == "L" else -1],
            StudyInstanceUID=image.study,
            SOPInstanceUID=f"{image.study}.{image.number}",
            PatientID="STRAY" if image.fault == "patient" else patient,
            PatientName=image.name,
            AccessionNumber=f"A-{patient}",
            ImageLaterality="LR"[side == "L"] if image.fault == "side" else side,
            ViewPosition=view,
            BreastImplantPresent="YES" if image.fault == "implant" else "NO",
        )
        return save(dataset, folder / f"{'-'.join(map(str, image))}.dcm")

    return write


@cache
def predicted(files):
    """The row that `predict` gives, by each of the exam's study UIDs."""
    from mammocast.errors import NothingScoredError

    try:
        exams = predict(files, tasks="detection", detector=Brightness()).exams
    except NothingScoredError:
        return {}
    return {uid: exam_row(exam) for exam in exams for uid in exam.identity.study_uids}


class Machine:
    def __init__(self, seed, folder, file_of, monkeypatch):
        self.draw, self.folder, self.file_of = random.Random(seed), folder, file_of
        self.images, self.names = {}, {"ANNA": "Old^Name", "BERTA": "Other^Name"}
        self.is_pacs_up, self.delivered, self.lives, self.fuse, self.seen = True, [], 0, None, Counter()
        self.service = Stepped(folder / "0", pacs=PACS)
        monkeypatch.setattr("mammocast.service.outbox.deliver", self.deliver)
        monkeypatch.setattr("mammocast.service.outbox._LONGEST_WAIT_SECONDS", 0)
        monkeypatch.setattr("mammocast.service.scoring.RETRY_SECONDS", 0)
        monkeypatch.setattr("os.fsync", lambda _: self.may_die())
        for owner, name in ((Database, "run"), (Path, "unlink"), (Path, "replace")):
            monkeypatch.setattr(owner, name, self.mortal(getattr(owner, name)))

    def mortal(self, function):
        return lambda *arguments, **options: self.may_die() or function(*arguments, **options)

    def may_die(self):
        """A kill runs no clean-up, so the next life starts from a copy of the folder as it is this moment."""
        if self.fuse is not None and (fuse := self.fuse - 1) >= -1:
            self.fuse = fuse if fuse >= 0 else None
            if fuse < 0:
                self.lives += 1
                ignored = shutil.ignore_patterns("*-shm")
                shutil.copytree(self.service.settings.data, self.folder / str(self.lives), ignore=ignored)
                raise Killed

    def deliver(self, files, _pacs):
        if not self.is_pacs_up:
            raise DeliveryError("it is down")
        self.delivered.append(pydicom.dcmread(next(path for path in files if path.stem == "measurements")))
        self.may_die()

    def until_done(self, action):
        """As a sender or a person does with what was not acknowledged."""
        try:
            action()
        except Killed:
            self.seen["kill"] += 1
            self.service.database.close()
            self.service = Stepped(self.folder / str(self.lives), pacs=PACS)
            action()

    def send(self, *images):
        for image in images:
            self.until_done(lambda image=image: self.service.receive([self.file_of(image)]))
            self.images[image.study, image.number] = image

    def clean(self, study, number):
        # A view stays in the study that it was first sent under.
        mates = [key for key in self.images if PATIENT_OF[key[0]] == PATIENT_OF[study] and key[1] == number]
        return Sent(mates[0][0] if mates else study, number, self.names[PATIENT_OF[study]])

    def send_a_breast(self):
        study, first = self.draw.choice([*PATIENT_OF]), self.draw.choice([0, 2])
        self.send(*(self.clean(study, first + view) for view in range(2)))

    def send_a_faulty_image(self):
        image = self.clean(self.draw.choice([*PATIENT_OF]), self.draw.randrange(4))
        self.send(image._replace(fault=self.draw.choice(["side", "implant", "patient"])))

    def correct_the_faults(self):
        self.send(*(image._replace(fault="") for image in self.images.values() if image.fault))

    def correct_a_name(self):
        self.names["ANNA"] = name = "New^Name" if self.names["ANNA"] == "Old^Name" else "Old^Name"
        self.send(*(image._replace(name=name) for image in self.images.values() if image.study != "1.3"))

    def remove_an_image(self):
        def remove():
            rows = self.service.inbox.images_of(study_id(study))
            self.service.inbox.remove([row for row in rows if row["instance_uid"] == f"{study}.{number}"])

        if self.images:
            study, number = self.draw.choice(sorted(self.images))
            self.until_done(remove)
            del self.images[study, number]

    def erase_a_study(self):
        if self.service.worklist.study("1.3"):
            self.until_done(lambda: self.service.erasure.erase_study(study_id("1.3")))
            self.images = {key: image for key, image in self.images.items() if image.study != "1.3"}
            self.delivered = [report for report in self.delivered if report.StudyInstanceUID != "1.3"]

    def let_images_expire(self):
        self.until_done(lambda: self.service.score())
        self.until_done(lambda: self.service.expire())

    def score_one(self):
        def crash():
            raise WorkerError("a crash")

        def change():
            self.fuse = None
            self.draw.choice([self.send_a_breast, self.send_a_faulty_image, self.remove_an_image])()

        attempts = self.service.database.value("SELECT total(attempts) FROM studies")
        self.service.worker.meanwhile = self.draw.choice([None, None, change, None if attempts else crash])
        self.until_done(lambda: self.service.scoring.score_next())
        self.service.worker.meanwhile = None

    def send_one(self):
        self.until_done(lambda: self.service.outbox.send_next())

    def switch_the_pacs(self):
        self.is_pacs_up = not self.is_pacs_up

    def step(self):
        weights = {
            **{self.send_a_breast: 4, self.send_a_faulty_image: 2, self.correct_the_faults: 2},
            **{self.correct_a_name: 1, self.remove_an_image: 1, self.erase_a_study: 1, self.check: 2},
            **{self.let_images_expire: 2, self.score_one: 3, self.send_one: 2, self.switch_the_pacs: 1},
        }
        self.fuse = self.draw.randrange(25) if self.draw.random() < 0.3 else None
        self.draw.choices([*weights], [*weights.values()])[0]()

    def check(self):
        self.fuse, self.is_pacs_up, service = None, True, self.service
        service.score()
        while service.outbox.send_next():
            pass
        for patient in sorted(set(PATIENT_OF.values())):
            hers = sorted(image for image in self.images.values() if PATIENT_OF[image.study] == patient)
            for uid in {image.study for image in hers}:
                self.check_study(uid, hers)
        stored = service.database.column("SELECT instance_uid FROM images")
        assert sorted(stored) == sorted(f"{study}.{number}" for study, number in self.images)
        held = service.database.rows("SELECT * FROM images WHERE is_held")
        assert set(service.settings.images_folder.glob("*/*")) == set(map(service.inbox.path_of, held))
        folders = service.database.column("SELECT folder FROM results")
        assert sorted(os.listdir(service.settings.results_folder)) == sorted(folders)  # noqa: PTH208

    def check_study(self, uid, hers):
        study, current = self.service.worklist.study(uid), self.service.results.current(study_id(uid))
        expected = predicted(tuple(map(self.file_of, hers))).get(uid)
        is_mixed = len({image.fault == "patient" for image in hers if image.study == uid}) > 1
        self.seen[study["state"]] += 1
        assert (study["state"] == "conflict") == is_mixed
        if is_mixed:
            assert (current, study["patient_id"]) == (None, f"{PATIENT_OF[uid]} / STRAY")
        elif study["state"] == "incomplete":
            images = [image for each in PATIENT_OF for image in self.service.worklist.images(study_id(each))]
            assert not all(image["is_held"] for image in images)
            assert "send the whole study again" in study["remark"]
        elif study["state"] == "not scorable":
            assert study["remark"]
            assert not (expected and (expected.get("left_score") or expected.get("right_score")))
        else:
            (shown,) = [row for row in self.service.rows() if row["exam_id"] == study["exam_id"]]
            assert [*map(shown.get, SCORES)] == [*map(expected.get, SCORES)]
            assert study["detection_score"] == expected.get("detection_score")
            self.seen["earlier breast"] += "earlier_breast" in shown["note_codes"]
            self.check_last_sent(study, expected, hers[0].name)

    def check_last_sent(self, study, expected, name):
        if study["delivery"] == "kept":
            assert "no DICOM results" in study["notes"] or "no detection score" in study["notes"]
            return
        studies = filter(None, map(self.service.worklist.study, PATIENT_OF))
        uids = {other["study_uid"] for other in studies if other["exam_id"] == study["exam_id"]}
        last = [report for report in self.delivered if report.StudyInstanceUID in uids][-1]
        words = " ".join(element.value for element in last.iterall() if element.keyword == "TextValue")
        scores = (expected.get(column) for column in ("detection_score", "right_score", "left_score"))
        exam, right, left = ("none" if score is None else f"{score:.3f}" for score in scores)
        assert f"{exam}. Right breast {right}, left breast {left}." in words
        assert (study["delivery"], last.PatientID, last.PatientName) == ("sent", expected["patient_id"], name)


def test_the_result_shown_and_the_last_one_sent_are_predicts_or_the_study_says_why_not(file_of, tmp_path):
    seen = Counter()
    for seed in SEEDS:
        (folder := tmp_path / str(seed)).mkdir()
        with pytest.MonkeyPatch.context() as monkeypatch:
            machine = Machine(seed, folder, file_of, monkeypatch)
            for _ in range(STEPS):
                machine.step()
            machine.check()
        seen += machine.seen
    print(seen)
    assert {"kill", "scored", "conflict", "incomplete", "earlier breast"} <= seen.keys()
