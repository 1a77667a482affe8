"""The parts that only some presets have, each against its equations written the slow way."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from bench import workloads
from fused_kernels.match import KEY_SIZE, match
from fused_kernels.orthogonalise.eager import orthogonalise
from reader import InputError, load_examples
from reader.data.corpus import NO_ANSWER, ROW
from reader.data.crops import cropped, ladder_with_crops, rows_for_step
from reader.data.sampling import epoch_batches
from reader.data.vocabulary import Vocabulary, WordTable
from reader.formats.examples import Answer, Example
from reader.model.config import ModelConfig
from reader.model.mixers import Mixed
from reader.model.scores import Guesses, Spans, by_token, span_loss
from reader.model.spans import best_scored_spans
from reader.training.optimizer import Optimizer
from reader.training.settings import Settings
from tests.reader import toy
from tests.reader.toy import small


def build(config, examples=None):
    batcher, vocabulary = toy.batcher_of(examples or load_examples(toy.INPUTS / "clean.json")[:1], config)
    network = toy.network_of(config, vocabulary).double()
    for parameter in network.parameters():
        torch.nn.init.normal_(parameter, std=0.5)  # so that biases count too
    return network, batcher.batch(np.arange(len(batcher.corpus.rows)))


def encoded(network, batch):
    return network.encoder(network.words(batch.vector_ids, batch.char_ids), batch)


@pytest.mark.parametrize("combine", ["sum", "gate"])
def test_word_and_character_vectors_combine(combine):
    network, batch = build(small("v7", combine=combine))
    plain, _ = build(small("v7"))
    plain.load_state_dict({k: v for k, v in network.state_dict().items() if k.startswith("embedding")}, strict=False)
    word, characters = plain.embedding(batch.vector_ids, batch.char_ids, torch.float64)
    spelling = network.embedding.resize(characters)
    gate = network.embedding.gate(torch.cat([word, spelling], 1)).sigmoid() if combine == "gate" else None
    expected = word + spelling if gate is None else gate * spelling + (1 - gate) * word
    torch.testing.assert_close(network.embedding(batch.vector_ids, batch.char_ids, torch.float64), (expected,))
    assert all(gradient.any() for name, gradient in toy.gradients(network, batch).items() if "embedding" in name)


def test_only_unknown_words_get_special_tokens_and_they_train():
    vocabulary = Vocabulary.of(["known"], np.ones((1, 6), np.float32))
    table = WordTable.of(["known", "Zorblat", "zorblat", *(f"word{n}" for n in range(200))], vocabulary, 16)
    embedding = toy.network_of(small("paper"), vocabulary).embedding
    vectors = embedding(torch.from_numpy(table.vector_ids), torch.from_numpy(table.char_ids), torch.float32)[0]
    assert vectors[0].tolist() == [1] * 6 and torch.equal(vectors[1], vectors[2])
    (gradient,) = torch.autograd.grad(vectors.sum(), embedding.special)
    assert gradient.sum() == 202 * 6 and gradient.any(1).sum() > 28


def test_only_the_marked_decoder_reads_the_predicted_start():
    for name, reads in (("v5", False), ("v6", True)):
        network, batch = build(small(name))
        before = network(batch)
        network.decoder.start.score.weight.data.neg_()
        after = network(batch)
        assert before.start.argmax() != after.start.argmax()
        assert torch.equal(before.end, after.end) != reads


def test_v1_reads_the_mixers_final_states():
    network, _ = build(small("v1"))
    lengths = torch.tensor([4, 2])
    states, (final, _) = network.mixer.lstm(torch.randn(2, 4, 30, dtype=torch.float64), lengths)
    dense = network.decoder.dense
    expected = dense.output(dense.hidden(torch.cat([*final], 1)).relu()).view(2, 600, 2)
    torch.testing.assert_close(by_token(network.decoder(Mixed(states, lengths)))[:, :2], expected[:, :2])


def test_dcns_mixer_attends_to_sentinels():
    network, batch = build(small("dcn"))
    mixer, (context, question) = network.mixer, encoded(network, batch)
    D, Q = (torch.cat([text[0], extra[None]]) for text, extra in zip((context, question), mixer.sentinels, strict=True))
    Q = mixer.question(Q).tanh()
    attended = (D @ Q.T).softmax(1) @ torch.cat([Q, (Q @ D.T).softmax(1) @ D], 1)
    expected, _ = mixer.lstm(torch.cat([D, attended], 1)[None, :-1], batch.context_lengths)
    torch.testing.assert_close(mixer(context, question, batch).states, expected)


def test_dcns_decoder_is_a_loop_that_stops_when_its_guesses_settle():
    decoder, stops = build(small("dcn"))[0].decoder, set()
    states, lengths = torch.randn(40, 6, 10, dtype=torch.float64), torch.full((40,), 6)
    guesses = decoder(Mixed(states, lengths))

    def scores(net, U, h, s, e):
        r = (net.state.weight @ torch.cat([h, U[s], U[e]])).tanh()
        W_1 = torch.cat([net.first_for_position.weight, net.first_for_state.weight], 1)
        m1 = (torch.cat([U, r.expand(6, -1)], 1) @ W_1.T + net.first_for_position.bias).view(6, 4, 5).amax(1)
        m2 = net.second(m1).view(6, 4, 5).amax(1)
        return net.third(torch.cat([m1, m2], 1)).amax(1)

    for row, U in enumerate(states):
        memory, history = None, [(0, 0)]
        while len(history) <= 4 and (len(history) < 3 or history[-1] != history[-2]):
            memory = decoder.cell(U[list(history[-1])].flatten(), memory)
            logits = torch.stack([scores(net, U, memory[0], *history[-1]) for net in (decoder.start, decoder.end)], 1)
            history.append(tuple(logits.argmax(0).tolist()))
        stops.add(len(history) - 1)
        assert guesses.counted[:, row].sum() == len(history) - 1
        torch.testing.assert_close(by_token(guesses)[row], logits)
    assert len(stops) > 1


def test_only_counted_guesses_are_in_the_loss():
    _, batch = build(small("dcn"))
    start, end = torch.randn(2, 4, 1, batch.context.shape[1])
    loss = span_loss(Guesses(start, end, torch.tensor([[True], [True], [False], [False]])), batch)
    torch.testing.assert_close(loss, sum(span_loss((start[i], end[i]), batch) for i in range(2)))


def test_bidafs_attention_flow():
    network, batch = build(small("bidaf"))
    context, question = encoded(network, batch)
    C, Q, w = context[0], question[0], network.mixer.similarity.flatten()
    S = torch.stack([torch.stack([w @ torch.cat([c, q, c * q]) for q in Q]) for c in C])
    a, b = S.softmax(1) @ Q, S.amax(1).softmax(0) @ C
    torch.testing.assert_close(network.mixer(context, question, batch).extra[0], torch.cat([C, a, C * a, C * b], 1))


def test_words_match_as_written_in_lower_case_and_by_stem():
    example = Example("1", "Дорога Paris ships 123456", "дорога мост Paris ship shipping ships 123457", ())
    _, batch = build(small("fast"), [example])
    texts = [[getattr(batch, text + part) for part in ("", "_lengths", "_forms")] for text in ("context", "question")]
    assert (match(torch.zeros(batch.shape.words, KEY_SIZE), *texts)[0][0].T[:4] / 2).tolist() == [
        [0, 0, 1, 0, 0, 1, 0],
        [1, 0, 1, 0, 0, 1, 0],
        [1, 0, 1, 1, 0, 1, 0],
        [1, 0, 1, 0.5, 0, 0.5, 0],
    ]


def test_the_span_loss_is_one_softmax_and_skips_answers_that_are_too_long():
    examples = [Example(str(n), "Q", "a b c d", (Answer("b c d"[: 2 * n - 1], 2),)) for n in (2, 3)]
    network, batch = build(small("rasor", max_span=2), examples)
    logits = network(batch).logits
    assert logits.isfinite().sum() == 2 * 7
    torch.testing.assert_close(span_loss(Spans(logits), batch), (logits[0].logsumexp((0, 1)) - logits[0, 1, 1]) / 2)


def test_the_best_scored_spans_skip_those_that_do_not_exist():
    logits = np.array([[1, 5], [3, 0], [4, -np.inf]], np.float32)
    assert best_scored_spans(logits, 9) == [(5, 0, 1), (4, 2, 2), (3, 1, 1), (1, 0, 0), (0, 1, 2)]


def test_parts_that_do_not_fit_are_refused():
    with pytest.raises(InputError, match="decoder must be one of .*got 'flow'"):
        ModelConfig(decoder="flow")


@given(st.integers(1, 60), st.integers(1, 20), st.data())
def test_a_crop_keeps_the_whole_answer_and_stays_in_its_context(length, size, data):
    first = data.draw(st.integers(NO_ANSWER, length - 1))
    last = NO_ANSWER if first == NO_ANSWER else data.draw(st.integers(first, length - 1))
    rows = np.array([(0, 0, 1, 100, length, first, last, 0)] * 20, ROW)
    for row in cropped(rows, size, np.random.default_rng(0)):
        shift = row["context"] - 100
        assert row["context_length"] == min(length, max(size, last - first + 1))
        assert 0 <= shift <= length - row["context_length"]
        if first == NO_ANSWER:
            assert row["first"] == row["last"] == NO_ANSWER
        else:
            assert 0 <= row["first"] == first - shift and last - shift == row["last"] < row["context_length"]
    assert (rows["context"] == 100).all()


def test_crops_put_the_answer_anywhere_and_some_steps_stay_whole():
    rows = np.array([(0, 0, 1, 0, 100, 50, 51, 0)] * 200, ROW)
    assert set(rows_for_step(rows, 8, 0, 1)["first"]) == set(range(7))
    assert [rows_for_step(rows, 8, 0, step)["context_length"][0] for step in range(1, 9)] == [8] * 7 + [100]


def test_cropped_batches_have_a_rung_of_their_own():
    batcher, _ = toy.batcher_of(workloads.examples(640), toy.SMALL)
    batches = epoch_batches(batcher.corpus, 32, 2, 0, 0)
    padded = replace(batcher, ladder=ladder_with_crops(batcher, batches, 32))
    shapes = [padded.of_rows(rows_for_step(batcher.corpus.rows[rows], 32, 0, 1)).shape for rows in batches]
    assert set(shapes) == {padded.ladder[0]} and padded.ladder[0].context == 32


def test_muon_moves_matrices_and_adam_the_rest():
    torch.manual_seed(0)
    layer = torch.nn.Linear(16, 9)
    weight, bias, mean = layer.weight.detach().clone(), layer.bias.detach().clone(), 0
    optimizer = Optimizer(layer, Settings(optimizer="muon", lr=0.1, weight_decay=0.5, clip_norm=0), toy.CPU)
    for _ in range(3):
        gradient = torch.randn(9, 16)
        optimizer.gradients["weight"].copy_(gradient), optimizer.gradients["bias"].fill_(1)
        optimizer.update()
        mean = 0.9 * mean + gradient
        weight = 0.95 * weight - 0.1 * 0.2 * 4 * orthogonalise([gradient + 0.9 * mean])[0]
    torch.testing.assert_close((layer.weight.detach(), layer.bias.detach()), (weight, bias - 0.3))
