"""The table of parts, by the names that a configuration stores."""

from reader.data.vocabulary import Vocabulary, WordTable
from reader.errors import InputError
from reader.model import decoders, dynamic, encoders, final_state, mixers
from reader.model.config import ModelConfig
from reader.model.part import Decoder, Encoder, Mixer
from reader.model.spans import Layout

ENCODERS: dict[str, type[Encoder]] = {"lstm": encoders.Recurrent, "none": encoders.Words, "matching": encoders.Matching}
MIXERS: dict[str, type[Mixer]] = {
    "coattention": mixers.Coattention,
    "sentinel_coattention": mixers.SentinelCoattention,
    "aligned": mixers.Aligned,
    "attention_flow": mixers.AttentionFlow,
    "fusion": mixers.Fusion,
}
DECODERS: dict[str, type[Decoder]] = {
    "final_state": final_state.FinalState,
    "linear": decoders.Linear,
    "feed_forward": decoders.FeedForward,
    "lstm": decoders.Recurrent,
    "marked_lstm": decoders.Marked,
    "dynamic": dynamic.Dynamic,
    "spans": decoders.SpanScorer,
    "flow": decoders.Flow,
    "bilinear": decoders.Bilinear,
}


def check_parts(config: ModelConfig) -> None:
    """Refuse names that are not in the table, and an encoder or decoder that does not fit the mixer."""

    def check(kind: str, fitting: list[str]) -> None:
        if getattr(config, kind) not in fitting:
            raise InputError(f"{kind} must be one of {', '.join(fitting)}; got {getattr(config, kind)!r}")

    check("mixer", list(MIXERS))
    mixer = MIXERS[config.mixer]
    check("encoder", [name for name, encoder in ENCODERS.items() if encoder.gives_states == mixer.reads_states])
    check("decoder", [name for name, decoder in DECODERS.items() if issubclass(mixer.gives, decoder.reads)])


def word_table(config: ModelConfig, words: list[str], vocabulary: Vocabulary) -> WordTable:
    with_forms = ENCODERS[config.encoder].reads_forms
    return WordTable.of(words, vocabulary, config.max_word_length, with_forms, config.plain_text)


def layout_of(config: ModelConfig) -> Layout:
    return DECODERS[config.decoder].layout(config)
