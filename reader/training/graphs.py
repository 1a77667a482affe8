"""Replay the whole training step from CUDA graphs, one for each shape on the ladder."""

import time
import warnings
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass

import torch
from torch import Tensor

from reader.data.batches import Batch, Shape
from reader.errors import one_line

Work = Callable[[], Tensor]


class CudaRecorder:
    """Captures on a stream of its own. Every graph shares one memory pool, as no two ever run at once."""

    def __init__(self, device: torch.device) -> None:
        self.device = device
        self._stream, self._pool = torch.cuda.Stream(device), torch.cuda.graph_pool_handle()

    def warm_up(self, work: Work) -> Tensor:
        """Run for real on the capture stream, so that kernels compile and libraries set up outside the capture."""
        torch.cuda.synchronize(self.device)
        with torch.cuda.stream(self._stream):
            loss = work()
        torch.cuda.synchronize(self.device)
        loss.record_stream(torch.cuda.current_stream(self.device))
        return loss

    def capture(self, work: Work) -> Work:
        """Record without running. The result replays the work and returns a copy of its output."""
        graph, generator = torch.cuda.CUDAGraph(), torch.cuda.default_generators[self.device.index]
        untouched = generator.clone_state()
        torch.cuda.synchronize(self.device)
        with torch.cuda.stream(self._stream):
            # The loader's thread pins memory meanwhile, which the default mode counts as an error.
            graph.capture_begin(self._pool, capture_error_mode="thread_local")
            try:
                loss = work()
                graph.capture_end()
            except BaseException:
                with suppress(RuntimeError):
                    graph.capture_end()
                # A broken capture leaves the generator in capture mode, where ordinary dropout fails.
                generator.graphsafe_set_state(untouched)
                raise

        def replay() -> Tensor:
            graph.replay()
            return loss.clone()  # the next graph may reuse this memory

        return replay


@dataclass(frozen=True)
class _Graph:
    inputs: Batch
    replay: Work


class GraphedStep:
    """A shape's first batch runs as it is, which is the warm-up. Its second is captured, and the rest replay.

    So every batch updates the weights exactly once. A batch off the ladder runs ungraphed, as all do after a failure.
    """

    def __init__(self, step: Callable[[Batch], Tensor], ladder: Iterable[Shape], recorder: CudaRecorder) -> None:
        self._step, self._ladder, self._recorder = step, set(ladder), recorder
        self._warm: set[Shape] = set()
        self._graphs: dict[Shape, _Graph] = {}
        self.replays, self.setup_seconds = 0, 0.0

    def __call__(self, batch: Batch) -> Tensor:
        shape = batch.shape
        if shape in self._ladder and shape not in self._graphs:
            began = time.perf_counter()
            try:
                if shape not in self._warm:
                    self._warm.add(shape)
                    return self._recorder.warm_up(lambda: self._step(batch))
                self._capture(batch)
            finally:
                self.setup_seconds += time.perf_counter() - began
        if (graph := self._graphs.get(shape)) is None:
            return self._step(batch)
        for fixed, fresh in zip(graph.inputs, batch, strict=True):
            fixed.copy_(fresh, non_blocking=True)
        self.replays += 1
        return graph.replay()

    def _capture(self, batch: Batch) -> None:
        inputs = Batch(*(tensor.to(self._recorder.device, copy=True) for tensor in batch))
        try:
            self._graphs[batch.shape] = _Graph(inputs, self._recorder.capture(lambda: self._step(inputs)))
        except RuntimeError as error:
            warnings.warn(f"training without CUDA graphs, as capture failed: {one_line(error)[:300]}", stacklevel=2)
            self._ladder.clear()
            self._graphs.clear()
