"""Names for finished work, which change with anything that could change its result."""

import hashlib
import inspect
import json
import marshal
import sys
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

import numpy as np
import recbole
import torch
from recbole.data.dataset import Dataset

from recbole_pane.experiments.job import Job
from recbole_pane.protocol.dataset import SignedDataset
from recbole_pane.settings.config import plain_settings
from recbole_pane.settings.defaults import ROOT

_PACKAGE = Path(__file__).parents[1]
_WITHOUT_EFFECT = {"data_path", "checkpoint_dir", "show_progress", "state", "gpu_id", "use_gpu"}
_TABLES = ("inter_feat", "user_feat", "item_feat", "kg_feat")


def job_identity(job: Job, data: str, *more: object) -> str:
    """A digest of the job's settings, of the code that runs it and of its data.

    Args:
        job: What is run.
        data: The `data_identity` of the parts that it is run on.
        more: Anything else that the result depends on.
    """
    config = job.config()
    settings = {
        name: value for name, value in plain_settings(config).items() if name not in _WITHOUT_EFFECT
    }
    versions = [recbole.__version__, torch.__version__]
    classes = [_class_digest(each) for each in config.model_class.__mro__]
    described = [settings, job.controls.in_force, versions, _package_digest(), classes, data, more]
    text = json.dumps(described, sort_keys=True, default=repr)
    return _digest(text.encode())[:16]


def data_identity(parts: Sequence[Dataset]) -> str:
    """A digest of the rows, features and ids of `parts`, the parts of a split."""
    described = [list(_describe_part(part)) for part in parts]
    ids = {field: list(tokens) for field, tokens in parts[0].field2id_token.items()}
    text = json.dumps([described, ids], sort_keys=True, default=str)
    return _digest(text.encode())


def _describe_part(part: Dataset) -> Iterator[object]:
    if isinstance(part, SignedDataset):
        for name, column in part.data.events.columns().items():
            yield name, _column_digest(column)
    side = getattr(part, "side_data", None)
    if side is not None:
        yield side.fingerprint()
    for name in _TABLES:
        table = getattr(part, name, None)
        if table is not None:
            yield name, {field: _column_digest(table[field]) for field in table.columns}


def _column_digest(column: torch.Tensor | np.ndarray) -> str:
    return _digest(np.ascontiguousarray(column).data)


@cache
def _package_digest() -> str:
    """Worked out once, as the code is imported once."""
    shipped = [*ROOT.glob("properties/**/*.yaml"), *ROOT.glob("dataset_configs/*.yaml")]
    paths = [*sorted(_PACKAGE.rglob("*.py")), *sorted(shipped)]
    return _digest(b"\0".join(path.read_bytes() for path in paths))


def _class_digest(model_class: type) -> list[str]:
    """Of the class's whole file, since its methods lean on what is around them."""
    members = vars(model_class)
    constants = {
        name: value for name, value in members.items() if isinstance(value, int | float | str)
    }
    path = getattr(sys.modules.get(model_class.__module__), "__file__", None)
    if path and Path(path).is_file():
        code = Path(path).read_bytes()
    else:
        # A notebook's class has no file. Later versions of marshal do not repeat their output.
        methods = [each.__code__ for each in members.values() if inspect.isfunction(each)]
        code = marshal.dumps(methods, 2)
    return [model_class.__qualname__, repr(constants), _digest(code)]


def _digest(content: bytes | memoryview) -> str:
    return hashlib.sha256(content).hexdigest()
