"""The engine on the nodes of a Ray cluster. The driver finds photos, caches and writes."""

import logging
import os
import pickle
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import cache as once
from pathlib import Path
from typing import Any

from img2kg.errors import Img2kgError
from img2kg.photos.formats import UnreadablePhoto
from img2kg.pipeline.engine import Engine, Job, load_models
from img2kg.pipeline.results import Result
from img2kg.progress import track
from img2kg.vision.analysis import Analysis
from img2kg.vision.settings import Plan, Settings, plan

os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
try:
    import ray
    import ray.data
except ImportError as error:
    raise Img2kgError("--ray needs Ray and Python 3.14: pip install 'img2kg[ray]'") from error

# The most photos in one task: what a lost worker or an interrupted driver can cost.
_TASK_SIZE = {"cpu": 32, "cuda": 256}
_ATTEMPTS = 5  # of one task, so that a file which kills its worker cannot hold the run for ever

WorkerResult = Analysis | str  # or why there is none


class Cluster:
    """A connection to a running cluster, and the one plan that all its workers must follow."""

    def __init__(self, address: str, settings: Settings) -> None:
        if address in ("", "local"):  # Ray would start a cluster, which probes for a cloud
            raise Img2kgError("--ray takes a running cluster's HOST:PORT, or auto")
        self._address = address
        with self._failures():
            if not ray.is_initialized():
                ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
            has_gpu = bool(ray.cluster_resources().get("GPU"))
            device = settings.device
            if device == "auto" and not has_gpu:
                device = "cpu"
            if device != "cpu" and not (device in ("auto", "cuda") and has_gpu):
                raise Img2kgError(f"the Ray cluster has no {device} device: use --device cpu")
            self._settings = replace(
                settings,
                device=device,
                detector=_shared(settings.detector),
                relations=_shared(settings.relations),
            )
            # On a worker, since the driver may lack the GPU that the plan is for.
            task = ray.remote(num_gpus=int(device != "cpu"))(_plan)
            made = ray.get(task.remote(self._settings))
        if isinstance(made, Img2kgError):
            raise made
        self.plan: Plan = made
        self._settings = replace(self._settings, device=made.device)

    def analyse(
        self, jobs: Sequence[Job], keep: Callable[[str, Analysis], Result], *, progress: bool
    ) -> Callable[[Job], Future[Result]]:
        """Give `keep` each analysis as it arrives. Returns what says why a job has no scene."""
        reasons: dict[str, str] = {}
        with self._failures():
            answers = self._answers(jobs)
            shown = track(answers, "Analysing", "photos", len(jobs)) if progress else answers
            for key, answer in shown:
                if isinstance(answer, Analysis):
                    keep(key, answer)
                else:
                    reasons[key] = f"{answer} (on a Ray worker)"

        def failure(job: Job) -> Future[Result]:
            assert job.file
            reason = reasons.get(job.key, "the file changed during the run")
            future: Future[Result] = Future()
            future.set_exception(UnreadablePhoto(job.file.path, reason))
            return future

        return failure

    def _answers(self, jobs: Sequence[Job]) -> Iterator[tuple[str, WorkerResult]]:
        if not jobs:
            return
        workers, resources = self._layout()
        size = max(1, min(_TASK_SIZE[self._settings.device], len(jobs) // (4 * workers)))
        # Pickled, as Arrow's strings cannot hold every file name.
        tasks = [{"jobs": pickle.dumps(jobs[i : i + size])} for i in range(0, len(jobs), size)]
        dataset = ray.data.from_items(tasks, override_num_blocks=len(tasks))
        dataset.context.enable_progress_bars = False
        dataset.context.print_on_execution_start = False
        logging.getLogger("ray.data").setLevel(logging.CRITICAL)
        answered = dataset.map(
            _Worker,
            fn_constructor_args=(self._settings, self.plan),
            compute=ray.data.ActorPoolStrategy(size=min(workers, len(tasks))),
            max_task_retries=_ATTEMPTS - 1,
            **resources,
        )
        for batch in answered.iter_batches(batch_size=None, prefetch_batches=0):
            for pickled in batch["answers"]:
                answers = pickle.loads(pickled)
                if isinstance(answers, Img2kgError):
                    raise answers
                yield from answers

    def _layout(self) -> tuple[int, dict[str, Any]]:
        """How many workers, and what each reserves: one for each GPU, or else for each node."""
        if self._settings.device == "cuda":
            return int(ray.cluster_resources()["GPU"]), {"num_gpus": 1}
        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]  # type: ignore[no-untyped-call]
        cores = [node["CPU"] for node in nodes if node.get("CPU")]
        # A worker uses its whole node. Reserving half lets that of a lost node move to another.
        return len(cores), {"num_cpus": min(cores) // 2 or 0.5}

    @contextmanager
    def _failures(self) -> Iterator[None]:
        try:
            yield
        except (ray.exceptions.RayError, ConnectionError, ValueError, RuntimeError) as error:
            cause = str(getattr(error, "cause", None) or error).strip().partition("\n")[0]
            raise Img2kgError(f"Ray cluster at {self._address}: {cause}") from error


def _shared(model: Any) -> Any:
    """A model file by its absolute path, as workers have another working directory."""
    return Path(model).absolute() if model and Path(model).is_file() else model


def _plan(settings: Settings) -> Plan | Img2kgError:
    try:
        return plan(settings)
    except Img2kgError as error:
        return error


class _Worker:
    """One actor, which loads the models once. It returns errors, to keep their messages whole."""

    def __init__(self, settings: Settings, agreed: Plan) -> None:
        self._settings, self._agreed = settings, agreed
        self._models = once(self._load)

    def _load(self) -> Any:
        own = plan(self._settings)  # finds this node's copy of the weights
        if own.extraction != self._agreed.extraction:
            raise Img2kgError("the Ray nodes differ in their release of img2kg or its weights")
        return load_models(own)

    def __call__(self, task: dict[str, bytes]) -> dict[str, bytes]:
        jobs: list[Job] = pickle.loads(task["jobs"])
        answers: list[tuple[str, WorkerResult]] | Img2kgError
        try:
            with closing(Engine(self._models, lambda _, analysis: analysis)) as engine:
                futures = [(job.key, engine.submit(job)) for job in jobs]
                answers = [(key, _answer(future)) for key, future in futures]
        except Img2kgError as error:
            answers = error
        return {"answers": pickle.dumps(answers)}


def _answer(future: Future[Analysis]) -> WorkerResult:
    try:
        return future.result()
    except UnreadablePhoto as problem:
        return problem.reason
