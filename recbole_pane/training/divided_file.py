"""One ordinary model file, written and read by workers that each hold only their own users."""

from collections import deque
from collections.abc import Collection, Mapping
from itertools import chain
from typing import Any

import torch
from torch import Tensor, nn

from recbole_pane.models.hooks import hooks_of
from recbole_pane.output.files import PathLike
from recbole_pane.storage.model_file import (
    Keys,
    Pieces,
    map_tensors,
    read_model_file,
    write_model_file,
)


class DividedFile:
    """Knows which of a file's tensors the workers of `model` divide, if they divide any."""

    def __init__(self, model: nn.Module) -> None:
        hooks = hooks_of(model)
        self.division = hooks.division
        self._tables = hooks.node_tables()
        named = dict(model.named_parameters()) if self._tables else {}
        in_optimiser = [
            id(p) for parameters, _ in hooks.parameter_groups(named) for p in parameters
        ]
        self._moments = [in_optimiser.index(id(named[name])) for name in self._tables]

    def _starts_with_users(self, keys: Keys, tensor: Tensor) -> bool:
        match keys:
            case (*_, "state_dict", name):
                return name in self._tables
            case (*_, "moments", parameter, _):
                return parameter in self._moments and tensor.dim() > 0
            case (*_, "scorer", "users", _):
                return True
        return False

    def read(self, path: PathLike, device: torch.device, only: Collection[str]) -> dict[str, Any]:
        """As `read_model_file`. Each table is cut to this worker's rows before the next is read."""

        def own_rows(keys: Keys, tensor: Tensor) -> Tensor:
            return self.division.cut(tensor) if self._starts_with_users(keys, tensor) else tensor

        return read_model_file(path, device, only, own_rows)

    def write(self, path: PathLike, contents: Mapping[str, Any]) -> None:
        """The first worker writes, and is sent one worker's rows of one table at a time."""
        division = self.division
        if not division.is_divided:
            write_model_file(path, contents)
            return
        sent: list[Pieces] = []

        def in_pieces(keys: Keys, tensor: Tensor) -> Tensor | Pieces:
            if keys[0] in ("events", "standing", "is_training_row"):
                n_own = len(tensor)
            elif self._starts_with_users(keys, tensor):
                n_own = len(division.users)
            else:
                return tensor
            shared = tensor[n_own:]
            pieces = chain(division.in_turn(tensor[:n_own]), [shared])
            sent.append(Pieces(division.total(n_own) + len(shared), tensor, pieces))
            return sent[-1]

        whole = map_tensors(contents, in_pieces)
        if division.shard.rank == 0:
            write_model_file(path, whole)
            return
        for each in sent:
            deque(each.pieces, maxlen=0)
