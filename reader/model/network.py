"""The one model class: an embedding, an encoder, a mixer and a decoder, as a configuration names them."""

from typing import Any

from torch import Tensor, nn

from fused_kernels.checks import compute_dtype
from reader.data.batches import Batch
from reader.model import decoders, encoders, mixers
from reader.model.config import ModelConfig
from reader.model.dynamic import Dynamic
from reader.model.embedding import Embedding
from reader.model.scores import Scores, span_loss

__all__ = ["Network", "span_loss"]

_ENCODERS: dict[str, Any] = {"lstm": encoders.Encoder, "none": encoders.Words, "matching": encoders.Matching}
_MIXERS: dict[str, Any] = {
    "coattention": mixers.Coattention,
    "sentinel_coattention": mixers.SentinelCoattention,
    "aligned": mixers.Aligned,
    "attention_flow": mixers.AttentionFlow,
    "fusion": mixers.Fusion,
}
_DECODERS: dict[str, Any] = {
    "final_state": decoders.FinalState,
    "linear": decoders.Linear,
    "feed_forward": decoders.FeedForward,
    "lstm": decoders.Recurrent,
    "marked_lstm": decoders.Recurrent,
    "dynamic": Dynamic,
    "spans": decoders.SpanScorer,
    "flow": decoders.Flow,
    "bilinear": decoders.Bilinear,
}


class Network(nn.Module):
    def __init__(self, config: ModelConfig, vectors: Tensor, backend: str = "auto") -> None:
        super().__init__()
        self.config = config
        self.embedding = Embedding(config, vectors, backend)
        self.encoder = _ENCODERS[config.encoder](config, backend)
        self.mixer = _MIXERS[config.mixer](config, backend)
        self.decoder = _DECODERS[config.decoder](config, backend)
        if not next(self.parameters()).is_meta:  # there PyTorch would import its compiler, which takes two seconds
            self._initialise()

    def _initialise(self) -> None:
        # Every bias starts at zero. The customary forget bias of 1 makes these models learn more slowly.
        for parameter in self.parameters():
            (nn.init.xavier_uniform_ if parameter.dim() > 1 else nn.init.zeros_)(parameter)
        if self.config.char_filters:
            # Xavier's scale suits a matrix that sums its inputs. It leaves a table's rows too faint to learn from.
            nn.init.normal_(self.embedding.characters)
        # Both affinities start as a plain dot product, under which a word already attends to itself in the other text.
        # Through random weights the model has to discover matching, which takes tens of thousands of examples.
        if isinstance(self.mixer, mixers.SentinelCoattention):
            nn.init.eye_(self.mixer.question.weight)
        elif isinstance(self.mixer, mixers.AttentionFlow):
            nn.init.ones_(self.mixer.similarity[2])

    def words(self, vector_ids: Tensor, char_ids: Tensor) -> Tensor:
        dtype = compute_dtype(next(self.parameters()))
        return self.encoder.per_word(*self.embedding(vector_ids, char_ids, dtype))

    def forward(self, batch: Batch, words: Tensor | None = None) -> Scores:
        """Batches can share one result of `self.words` for their whole corpus."""
        if words is None:
            words = self.words(batch.vector_ids, batch.char_ids)
        else:
            batch = batch._replace(context=batch.word_ids[batch.context], question=batch.word_ids[batch.question])
        return self.decoder(self.mixer(*self.encoder(words, batch), batch))

    def attention(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """The mixer's softmaxes, over the context [B, N, M] and over the question [B, M, N]."""
        return self.mixer.attention(*self.encoder(self.words(batch.vector_ids, batch.char_ids), batch), batch)
