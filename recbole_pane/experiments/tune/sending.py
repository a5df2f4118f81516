"""A job in the form in which Ray's workers can run it."""

import site
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from types import ModuleType

from recbole_pane.experiments.job import Job

_ON_EVERY_NODE = {"recbole", "recbole_pane", "torch", *sys.stdlib_module_names}


@contextmanager
def for_workers(job: Job) -> Iterator[Job]:
    """The `job` to hand to Ray inside the block, where a user's class is sent with its code."""
    from ray import cloudpickle

    model_class = job.config().model_class
    if job.effective.wants_gpu:
        # Ray shows a worker only its own GPU, as number 0.
        job = job.with_settings({"gpu_id": 0})
    modules = _users_modules(model_class)
    if modules:
        job = replace(job, model=model_class)
    with ExitStack() as stack:
        for module in modules:
            if module.__name__ not in cloudpickle.list_registry_pickle_by_value():
                cloudpickle.register_pickle_by_value(module)
                stack.callback(cloudpickle.unregister_pickle_by_value, module)
        yield job


def _users_modules(model_class: type) -> list[ModuleType]:
    """The packages of the class and its parents that are not installed."""
    names = {each.__module__.partition(".")[0] for each in model_class.__mro__} - _ON_EVERY_NODE
    modules = [sys.modules[name] for name in names if name in sys.modules]
    return [module for module in modules if not _is_installed(module)]


def _is_installed(module: ModuleType) -> bool:
    path = Path(getattr(module, "__file__", None) or "")
    folders = [*site.getsitepackages(), site.getusersitepackages()]
    return any(path.is_relative_to(folder) for folder in folders)
