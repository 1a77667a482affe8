"""The parts that only some presets have, each against its equations written the slow way."""

import re

import numpy as np
import pytest
import torch

from fused_kernels.match import KEY_SIZE, match
from reader import InputError, load_examples
from reader.data.vocabulary import Vocabulary, WordTable
from reader.formats.examples import Answer, Example
from reader.model.config import ModelConfig
from reader.model.mixers import WithFlow, WithSummary
from reader.model.paper import PaperModel
from reader.model.part import Mixed
from reader.model.parts import check_parts
from reader.model.scores import Guesses, Pointers, Spans, span_loss
from reader.model.spans import BySpan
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
    torch.testing.assert_close(network.decoder(Mixed(states, lengths)).by_token()[:, :2], expected[:, :2])


def test_v1s_hint_adds_to_the_loss_in_training_alone_and_changes_no_logit():
    network, batch = build(small("v1", hidden_size=20))
    states = network.mixer(*encoded(network, batch), batch).states[0]
    hint = 0
    for unit, target in enumerate((batch.first[0], batch.last[0])):
        logits = 2 * sum(states[:, direction + n] for direction in (0, 20) for n in range(unit, 16, 2))
        hint -= logits.log_softmax(0)[target]
    training, answering = network(batch), network.eval()(batch)
    assert torch.equal(training.by_token(), answering.by_token())
    torch.testing.assert_close(span_loss(training, batch) - span_loss(answering, batch), hint)


def test_v1_starts_with_neighbours_alike_and_a_mixer_that_remembers():
    vocabulary = Vocabulary.of(["a"], np.ones((1, 6), np.float32))
    v1, v2 = (toy.network_of(small(name, hidden_size=50), vocabulary) for name in ("v1", "v2"))
    rows = v1.decoder.dense.output.weight[::2]
    near, far = (torch.cosine_similarity(rows[gap:], rows[:-gap]).mean() for gap in (1, 20))
    assert near > 0.9 and far.abs() < 0.05

    x = torch.zeros(2, 61, 300)
    x[1, 30] = torch.randn(300)  # 30 tokens from each end
    traces = [network.mixer.lstm(x, torch.tensor([61, 61]))[1][0].diff(dim=1).norm(dim=2) for network in (v1, v2)]
    assert (traces[0] > 100 * traces[1]).all()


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
        torch.testing.assert_close(guesses.by_token()[row], logits)
    assert len(stops) > 1


def test_only_counted_guesses_are_in_the_loss():
    _, batch = build(small("dcn"))
    start, end = torch.randn(2, 4, 1, batch.context.shape[1])
    loss = span_loss(Guesses(start, end, torch.tensor([[True], [True], [False], [False]])), batch)
    torch.testing.assert_close(loss, sum(span_loss(Pointers(start[i], end[i]), batch) for i in range(2)))


def test_bidafs_attention_flow():
    network, batch = build(small("bidaf"))
    context, question = encoded(network, batch)
    C, Q, w = context[0], question[0], network.mixer.similarity.flatten()
    S = torch.stack([torch.stack([w @ torch.cat([c, q, c * q]) for q in Q]) for c in C])
    a, b = S.softmax(1) @ Q, S.amax(1).softmax(0) @ C
    torch.testing.assert_close(network.mixer(context, question, batch).flow[0], torch.cat([C, a, C * a, C * b], 1))


def test_bidafs_decoder_reads_the_flow_with_each_layer_of_states():
    decoder, lengths = build(small("bidaf"))[0].decoder, torch.tensor([6])
    G, M = torch.randn(1, 6, 40, dtype=torch.float64), torch.randn(1, 6, 10, dtype=torch.float64)
    M2 = decoder.lstm.layers[0](M, lengths)[0]
    expected = [
        torch.cat([G, states], 2) @ torch.cat([decoder.flow.weight[k], own.weight[0]]) + decoder.flow.bias[k]
        for k, (states, own) in enumerate([(M, decoder.start), (M2, decoder.end)])
    ]
    torch.testing.assert_close(list(decoder(WithFlow(M, lengths, G))), expected)


def summarised(summary, states):
    return torch.stack([summary.score.weight[0] @ summary.hidden(h).relu() for h in states]).softmax(0) @ states


def test_rasors_mixer_aligns_the_question_to_each_word():
    network, batch = build(small("rasor"))
    mixer, (context, question) = network.mixer, encoded(network, batch)
    Q, rows = question[0], []
    summary = summarised(mixer.summary, mixer.question.layers[0](question, batch.question_lengths)[0][0])
    for p in context[0]:
        weights = torch.stack([mixer.key(p).relu() @ mixer.key(q).relu() for q in Q]).softmax(0)
        rows.append(torch.cat([p, weights @ Q, summary]))
    expected = torch.stack(rows)[None]
    for lstm in mixer.context.layers:
        expected = lstm(expected, batch.context_lengths)[0]
    torch.testing.assert_close(mixer(context, question, batch).states, expected)


def test_rasors_hint_asks_which_words_are_in_the_question_and_changes_no_logit():
    examples = [
        Example("0", "Who fed the CAT", "The cat saw Ann", (Answer("Ann", 12),)),
        Example("1", "Saw what", "Who saw it", (Answer("Who", 0),)),  # both of its texts are padded
    ]
    network, batch = build(small("rasor", hidden_size=10), examples)
    states = []
    network.mixer.context.layers[0].register_forward_hook(lambda _, __, output: states.append(output[0]))
    training, answering = network(batch), network.eval()(batch)
    assert torch.equal(training.by_token(), answering.by_token())

    chances = (states[0][:, :, :8].sum(2) + states[0][:, :, 10:18].sum(2) - 1.5).sigmoid()
    expected = [
        -5 * torch.stack([p if occurs else 1 - p for p, occurs in zip(row, truth, strict=False)]).log().mean()
        for row, truth in zip(chances, ([True, True, False, False], [False, True, False]), strict=True)
    ]
    hint = training.losses(batch) - answering.losses(batch)
    torch.testing.assert_close(hint, torch.stack(expected))
    assert torch.autograd.grad(hint.sum(), network.mixer.key.weight)[0].any()


def test_fusion_is_one_dense_layer_over_coattention_then_residual_bilstms():
    network, batch = build(small("fast"))
    mixer, (context, question) = network.mixer, encoded(network, batch)
    C, Q = context[0], question[0]
    aligned, summaries = (C @ Q.T).softmax(1) @ Q, (C @ Q.T).softmax(1) @ (Q @ C.T).softmax(1) @ C
    summary = summarised(mixer.summary, Q)
    joined = torch.cat([C, aligned, summaries, C * aligned, summary.expand_as(C)], 1)
    weight = torch.cat([layer.weight for layer in (mixer.own, mixer.attended, mixer.product, mixer.asked)], 1)
    states = (C + (joined @ weight.T + mixer.own.bias).relu())[None]
    for stack in mixer.layers:
        states = states + stack.layers[0](states, batch.context_lengths)[0]
    found = mixer(context, question, batch)
    torch.testing.assert_close((found.states, found.question_summary[0]), (states, summary))


def test_the_bilinear_decoder_scores_each_state_against_the_summary():
    decoder = build(small("fast"))[0].decoder
    states, summary = torch.randn(1, 6, 10, dtype=torch.float64), torch.randn(1, 10, dtype=torch.float64)
    found = decoder(WithSummary(states, torch.tensor([4]), summary))
    for logits, W, b in zip(found, decoder.weights.weight.chunk(2), decoder.weights.bias.chunk(2), strict=True):
        torch.testing.assert_close(logits[0, :4], states[0, :4] @ (W @ summary[0] + b))
        assert logits[0, 4:].isneginf().all()


def test_the_papers_model_is_v7():
    network, batch = build(ModelConfig.of("v7", dropout=0.0))
    for parameter in network.parameters():
        parameter.data /= 5  # at this width the gates would saturate
    paper = PaperModel(network.embedding.vectors.double()).double()
    renamed = re.compile(r"^(embedding|decoder)\.|\.lstm")
    paper.load_state_dict({renamed.sub("", k).replace(".score", "_score"): x for k, x in network.state_dict().items()})
    texts = ((batch.vector_ids[text[0]], batch.char_ids[text[0]]) for text in (batch.context, batch.question))
    torch.testing.assert_close(paper(*texts), tuple(logits[0] for logits in network(batch)))


def test_words_match_as_written_in_lower_case_and_by_stem():
    example = Example("1", "Дорога Paris ships 123456", "дорога мост Paris ship shipping ships 123457", ())
    _, batch = build(small("fast"), [example])
    texts = [[getattr(batch, text + part) for part in ("", "_lengths", "_forms")] for text in ("context", "question")]
    assert (match(torch.zeros(batch.shape.words, KEY_SIZE), *texts, batch.occurrences)[0][0].T[:4] / 2).tolist() == [
        [0, 0, 1, 0, 0, 1, 0],
        [1, 0, 1, 0, 0, 1, 0],
        [1, 0, 1, 1, 0, 1, 0],
        [1, 0, 1, 0.5, 0, 0.5, 0],
    ]


def test_the_span_loss_is_one_softmax_and_skips_answers_that_are_too_long():
    examples = [Example(str(n), "Q", "a b c d", (Answer("b c d"[: 2 * n - 1], 2),)) for n in (2, 3)]
    network, batch = build(small("rasor", max_span=2), examples)
    logits = network.eval()(batch).logits
    assert logits.isfinite().sum() == 2 * 7
    torch.testing.assert_close(span_loss(Spans(logits), batch), (logits[0].logsumexp((0, 1)) - logits[0, 1, 1]) / 2)


def test_the_best_scored_spans_skip_those_that_do_not_exist():
    logits = np.array([[1, 5], [3, 0], [4, -np.inf]], np.float32)
    assert BySpan(2).best(logits, 9, 2) == [(5, 0, 1), (4, 2, 2), (3, 1, 1), (1, 0, 0), (0, 1, 2)]


@pytest.mark.parametrize(("kind", "name"), [("decoder", "flow"), ("encoder", "none"), ("mixer", "novel")])
def test_parts_that_do_not_fit_are_refused(kind, name):
    with pytest.raises(InputError, match=f"{kind} must be one of .*got '{name}'"):
        check_parts(ModelConfig(**{kind: name}))
