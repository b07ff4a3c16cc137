"""The choice between a GPU and the CPU, with the CPU playing GPUs that are sound or faulty."""

import pytest
import torch

from mammocast import MammocastError, load_detector, load_risk_model, predict
from mammocast.nn.inference import devices
from mammocast.nn.inference.devices import choose_device, choose_engine
from mammocast.nn.inference.engine import Engine
from mammocast.nn.inference.gpu_check import gpu_fault
from tests.support.dicom import write_exam


def too_old(_maps):
    raise RuntimeError("CUDA error: no kernel image is available\nCompile with TORCH_USE_CUDA_DSA")


FAULTS = {
    "too old": (too_old, "cannot run the networks (CUDA error: no kernel image is available)"),
    "ten bits": (lambda maps: maps.half().float(), "differ from the CPU's"),
    "nan": (lambda maps: maps * torch.nan, "differ from the CPU's"),
}


@pytest.fixture
def plug_in(monkeypatch):
    """Takes what the GPU does to each of a network's outputs."""

    def plug(spoiled):
        class Gpu(Engine):
            def run(self, network, batch):
                return [spoiled(maps) for maps in network(batch)]

        def check(_engine):
            return gpu_fault(Gpu(torch.device("cpu")))

        monkeypatch.setattr(devices, "gpu_fault", check)
        monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)

    devices._checked_engine.cache_clear()
    yield plug
    devices._checked_engine.cache_clear()


def test_a_sound_gpu_is_used_and_its_check_draws_none_of_the_callers_random_numbers(plug_in):
    plug_in(lambda maps: maps)
    before = torch.get_rng_state()
    assert choose_engine() == Engine(torch.device("cuda"))
    assert choose_device() == torch.device("cuda")
    assert torch.equal(torch.get_rng_state(), before)


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("name", ["auto", "cuda:0"])
def test_a_faulty_gpu_leaves_the_scoring_to_the_cpu(plug_in, fault, name):
    spoiled, reason = FAULTS[fault]
    plug_in(spoiled)
    (note,) = (engine := choose_engine(name)).notes
    assert (engine.device.type, note.code) == ("cpu", "gpu_not_used")
    assert reason in note


def test_training_falls_back_to_the_cpu_only_if_no_gpu_was_named(plug_in):
    plug_in(too_old)
    assert choose_device("auto").type == "cpu"
    with pytest.raises(MammocastError, match="no kernel image"):
        choose_device("cuda")


def test_each_model_notes_on_the_exam_that_the_gpu_was_not_used(plug_in, monkeypatch, risk_folder, tmp_path):
    plug_in(too_old)
    models = {"detector": load_detector(), "risk_model": load_risk_model(risk_folder)}
    monkeypatch.undo()
    write_exam(tmp_path)
    (exam,) = predict(tmp_path, **models).exams
    assert all("gpu_not_used" in [note.code for note in one.notes] for one in exam.assessments)
    assert [note.code for note in exam.notes].count("gpu_not_used") == 1


def test_an_absent_device_is_refused_with_the_choices():
    with pytest.raises(MammocastError, match="Choose auto, cpu"):
        choose_engine("cuda:99")
