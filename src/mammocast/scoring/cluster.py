"""Running jobs on a Ray cluster. A job whose worker or node dies is run again elsewhere."""

import logging
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from mammocast.errors import MammocastError, option, require_extra
from mammocast.scoring.jobs import Job, code_hash

# Takes a device's name and returns the function that scores a job there. It holds the models, and is sent
# to each worker once.
type Setup[R] = Callable[[str], Callable[[Job], R]]

_ATTEMPTS = 5
_JOBS_A_SLOT = 2
# A worker keeps the scorer of its latest run here, so that it loads the models only once.
_loaded: dict[str, Callable[[Job], Any]] = {}


@contextmanager
def connected(address: str, device: str) -> Iterator[str]:
    """Join the cluster and yield its workers' device. A connection that the caller made is left open."""
    require_extra("cluster", "ray")
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    import ray

    if device not in ("auto", "cpu", "cuda"):
        raise MammocastError(f"The device is {device!r}. With {option('ray')}, choose auto, cpu or cuda.")
    if is_ours := not ray.is_initialized():
        try:
            ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
        except (ConnectionError, ValueError, RuntimeError) as error:
            raise MammocastError(
                f"No Ray cluster could be joined at {address} ({str(error)[:200]}). Run this on one of its "
                "nodes, and give the head's host:port."
            ) from None
    try:
        has_gpu = "GPU" in ray.cluster_resources()
        if device == "cuda" and not has_gpu:
            raise MammocastError(f"The Ray cluster at {address} has no GPU. Set {option('device')} to cpu.")
        yield "cuda" if has_gpu and device != "cpu" else "cpu"
    finally:
        if is_ours:
            ray.shutdown()


def on_cluster[R](setup: Setup[R], jobs: Iterable[Job], device: str) -> Iterator[R]:
    """Yield the jobs' results as they finish. Only a few jobs for each core or GPU are queued at a time."""
    import ray

    resource = "GPU" if device == "cuda" else "CPU"
    remote = ray.remote(num_cpus=1, num_gpus=int(device == "cuda"), max_retries=_ATTEMPTS - 1, max_calls=0)
    task, shared = remote(_run), [ray.put(setup)]  # in a list, Ray does not fetch it for every job
    running: list[Any] = []

    def finished(leaving: int) -> Iterator[R]:
        while len(running) > leaving:
            (done,), running[:] = ray.wait(running)
            try:
                yield ray.get(done)
            except ray.exceptions.RayError as error:
                cause = getattr(error, "cause", error)
                raise MammocastError(
                    f"A job failed on the cluster: {str(cause)[:400]} Finished exams are kept; run again."
                ) from None

    try:
        for job in jobs:
            running.append(task.remote(shared, code_hash(), device, job))
            yield from finished(_JOBS_A_SLOT * int(ray.cluster_resources().get(resource, 1)))
        yield from finished(0)
    finally:
        for unfinished in running:
            ray.cancel(unfinished)


def _run(shared: list[Any], driver_code: str, device: str, job: Job) -> Any:
    import ray

    if code_hash() != driver_code:
        raise MammocastError("A node has another version of mammocast. Install the same on all.")
    images = (image for item in job.items for image in item.exam.images)
    for source in (source for image in images for source in image.sources):
        if not os.access(source.path, os.R_OK):
            raise MammocastError(f"A node cannot read {source.path}. Mount the inputs at one path on all.")
    if (run := shared[0].hex()) not in _loaded:
        _loaded.clear()
        _loaded[run] = ray.get(shared[0])(device)
    return _loaded[run](job)
