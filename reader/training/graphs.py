"""Replays the training step from CUDA graphs: forward and backward for each shape bucket, and one update.

The ranks average their gradients between the two, so no graph holds a collective, and ranks may differ in shape.
"""

import time
import warnings
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import TypeVar

import torch
from torch import Tensor

from reader.data.batches import Batch, Shape
from reader.data.parcels import Parcel
from reader.errors import one_line
from reader.training.step import Step

_Result = TypeVar("_Result")


class CudaRecorder:
    """Captures CUDA graphs on a stream of its own. They share one memory pool, as no two ever run at once."""

    def __init__(self, device: torch.device) -> None:
        self.device = device
        self._stream, self._pool = torch.cuda.Stream(device), torch.cuda.graph_pool_handle()

    def wait(self) -> None:
        torch.cuda.synchronize(self.device)

    def warm_up(self, work: Callable[[], Tensor]) -> Tensor:
        """Run for real on the capture stream, so that kernels compile and libraries set up outside the capture."""
        self.wait()
        with torch.cuda.stream(self._stream):
            loss = work()
        self.wait()
        loss.record_stream(torch.cuda.current_stream(self.device))
        return loss

    def capture(self, work: Callable[[], _Result]) -> Callable[[], _Result]:
        """Record `work` without running it, and return a function that replays it.

        The next graph may reuse the memory of its output.
        """
        graph, generator = torch.cuda.CUDAGraph(), torch.cuda.default_generators[self.device.index]
        untouched = generator.clone_state()
        self.wait()
        with torch.cuda.stream(self._stream):
            # The loader's thread pins memory meanwhile, which the default mode counts as an error.
            graph.capture_begin(self._pool, capture_error_mode="thread_local")
            try:
                output = work()
                graph.capture_end()
            except BaseException:
                with suppress(RuntimeError):
                    graph.capture_end()
                # A broken capture leaves the generator in capture mode, where ordinary dropout fails.
                generator.graphsafe_set_state(untouched)
                raise

        def replay() -> _Result:
            graph.replay()
            return output

        return replay


class GraphedStep:
    """A training step that is replayed from CUDA graphs.

    A shape's first batch runs ungraphed as a warm-up, its second is captured, and the rest replay. So every batch
    updates the weights exactly once. A batch that fits no bucket runs ungraphed, as all do after a failed capture.
    """

    def __init__(self, step: Step, buckets: Iterable[Shape], recorder: CudaRecorder) -> None:
        self._step, self._buckets, self._recorder = step, set(buckets), recorder
        self._warm: set[Shape] = set()
        # Each shape's input buffer and replay function.
        self._graphs: dict[Shape, tuple[Tensor, Callable[[], Tensor]]] = {}
        self._update: Callable[[], None] = step.optimizer.update
        self.replays, self.setup_seconds = 0, 0.0

    def __call__(self, batch: Batch | Parcel) -> Tensor:
        parcel = batch if isinstance(batch, Parcel) else Parcel.of(batch)
        shape = batch.shape
        if shape in self._buckets and shape not in self._graphs:
            self._recorder.wait()  # the steps still queued count as training time, and not as setup
            began = time.perf_counter()
            try:
                if shape not in self._warm:
                    self._warm.add(shape)
                    return self._recorder.warm_up(lambda: self._step(parcel))
                self._capture(parcel)
            finally:
                self.setup_seconds += time.perf_counter() - began
        if shape not in self._graphs:
            return self._step(parcel)
        inputs, backward = self._graphs[shape]
        inputs.copy_(parcel.buffer, non_blocking=True)
        loss = backward().clone()
        self._step.average()
        self._update()
        self.replays += 1
        return loss

    def _capture(self, parcel: Parcel) -> None:
        inputs = parcel._replace(buffer=parcel.buffer.to(self._recorder.device, copy=True))
        try:
            backward = self._recorder.capture(lambda: self._step.backward(inputs))
            if not self._graphs:
                self._update = self._recorder.capture(self._step.optimizer.update)
            self._graphs[parcel.shape] = inputs.buffer, backward
        except RuntimeError as error:
            warnings.warn(f"training without CUDA graphs, as capture failed: {one_line(error)[:300]}", stacklevel=2)
            self._buckets.clear()
            self._graphs.clear()
