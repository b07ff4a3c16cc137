"""The codes of notes about where the networks ran."""

from mammocast.notes import Code


class DeviceCode(Code):
    """Notes about the machine that scored an exam."""

    GPU_NOT_USED = "gpu_not_used", "The GPU failed its check against the CPU, so the CPU scored the exam"
