"""Replays a training step as a CUDA graph. Launching its kernels costs more than running them."""

import gc
from collections.abc import Callable, Hashable
from typing import Any

import torch
from recbole.data.interaction import Interaction


class ReplayedStep:
    """The first batch of a kind runs as usual, which warms the kernels; the second is recorded."""

    def __init__(self, step: Callable[[Interaction], None]) -> None:
        self._step = step
        self._stream = torch.cuda.Stream()
        self._recordings: dict[Hashable, Any] = {}

    def __call__(self, batch: Interaction, variant: Hashable) -> None:
        kind = len(batch), variant
        if kind not in self._recordings:
            self._recordings[kind] = None
            return self._aside(lambda: self._step(batch))
        if self._recordings[kind] is None:
            self._recordings[kind] = self._record(batch)
        graph, inputs = self._recordings[kind]
        for name in batch:
            inputs[name].copy_(batch[name])
        graph.replay()

    def _record(self, batch: Interaction) -> tuple[torch.cuda.CUDAGraph, Interaction]:
        graph = torch.cuda.CUDAGraph()
        inputs = Interaction({name: batch[name].clone() for name in batch})

        # Collecting an old recording would spoil this one. `torch.cuda.graph` guards against that
        # with a full collection, which takes as long as a hundred steps.
        def capture() -> None:
            was_collecting = gc.isenabled()
            gc.disable()
            graph.capture_begin(capture_error_mode="thread_local")
            try:
                self._step(inputs)
            finally:
                graph.capture_end()
                if was_collecting:
                    gc.enable()

        self._aside(capture)
        return graph, inputs

    def _aside(self, work: Callable[[], None]) -> None:
        """CUDA records only on a stream other than the default one."""
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream):
            work()
        torch.cuda.current_stream().wait_stream(self._stream)
