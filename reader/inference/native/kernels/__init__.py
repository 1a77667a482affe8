"""What the two kernels and their launchers agree on. The compile cache's key covers every file in this folder."""

from typing import Any, NamedTuple

WORDS_IN_A_TASK = 128  # enough that one question's words need no second thread

# A window is seven numbers: its tokens' offset and count, its question's offset and count, the start and end of the
# tokens whose logits are wanted, and the row of the result for its first token.
CONTEXT, CONTEXT_LENGTH, QUESTION, QUESTION_LENGTH, OWNED, OWNED_END, RESULT, WINDOW_FIELDS = range(8)


class Buffers(NamedTuple):
    """A thread's scratch while it reads a window of m tokens, with a question of n. H is twice the hidden size.

    In the launcher the fields are sizes, and in the kernel pointers. A dense layer's rows are `room` floats apart.
    """

    keys: Any  # [m + n, KEY_SIZE]: the unit vectors by which the words are matched
    partners: Any  # [m + n] int32, which matching writes and only training reads
    question_inputs: Any  # [n, inputs]: each word's vector, and how it matches the other text
    question: Any  # [n, H]: the encoder's states
    pool_hidden: Any  # [n, room]
    pool_scores: Any  # [n, room], of which the first column counts
    summary: Any  # [H]: the question's states, pooled
    asked: Any  # [H]: what the summary adds to every token
    pointers: Any  # [2, H]: the weights of an answer's first token, and of its last
    values: Any  # [n, 2H]: each question word's state, and its summary of the context
    attended: Any  # [n, room]: the values, projected
    over_context: Any  # [m, row]: coattention's softmaxes
    over_question: Any  # [m, row]
    tokens: Any  # [m, inputs or H]: the encoder's inputs, and later a temporary for other steps
    context: Any  # [m, H]: the states, to which each layer adds
    fused: Any  # [m, room]
    work: Any  # the scratch of an LSTM, of a dense layer or of coattention
