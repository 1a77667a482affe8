"""The one model class: an embedding, an encoder, a mixer and a decoder, as a configuration names them."""

from typing import Any

from torch import Tensor, nn

from fused_kernels.checks import compute_dtype
from reader.data.batches import Batch
from reader.model.config import ModelConfig
from reader.model.embedding import Embedding
from reader.model.parts import DECODERS, ENCODERS, MIXERS, check_parts
from reader.model.scores import Hinted, Scores


class Network(nn.Module):
    def __init__(self, config: ModelConfig, vectors: Tensor, backend: str = "auto") -> None:
        super().__init__()
        check_parts(config)
        self.config = config
        self.embedding = Embedding(config, vectors, backend)
        self.encoder: Any = ENCODERS[config.encoder](config, backend)
        self.mixer: Any = MIXERS[config.mixer](config, backend)
        self.decoder = DECODERS[config.decoder](config, backend)
        # Initialising on the meta device imports PyTorch's compiler, for two seconds.
        if next(self.parameters()).is_meta:
            return
        # Every bias starts at zero. The customary forget bias of 1 makes these models learn more slowly.
        for parameter in self.parameters():
            (nn.init.xavier_uniform_ if parameter.dim() > 1 else nn.init.zeros_)(parameter)
        for part in self.embedding, self.encoder, self.mixer, self.decoder:
            part.initialise()
        self.decoder.initialise_mixer(self.mixer)

    def words(self, vector_ids: Tensor, char_ids: Tensor) -> Tensor:
        dtype = compute_dtype(next(self.parameters()))
        return self.encoder.per_word(*self.embedding(vector_ids, char_ids, dtype))

    def forward(self, batch: Batch, words: Tensor | None = None) -> Scores:
        """Score a batch. `words` may be the result of `self.words` for the whole corpus, which batches can share."""
        if words is None:
            words = self.words(batch.vector_ids, batch.char_ids)
        else:
            batch = batch._replace(context=batch.word_ids[batch.context], question=batch.word_ids[batch.question])
        mixed = self.mixer(*self.encoder(words, batch), batch)
        scores = self.decoder(mixed)
        return scores if mixed.hint is None else Hinted(scores, mixed.hint)

    def attention(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """The mixer's softmaxes, over the context [B, N, M] and over the question [B, M, N]."""
        return self.mixer.attention(*self.encoder(self.words(batch.vector_ids, batch.char_ids), batch), batch)
