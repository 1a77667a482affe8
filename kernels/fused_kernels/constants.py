"""Numbers that an op's definition shares with kernels that are compiled where PyTorch may be absent."""

KEY_SIZE = 32  # the last columns of a word in `match`, whose cosine says how alike two words are
FEATURE_SCALE = 2  # the scale of `match`'s five features, so that they count beside a whole word vector


def softmax_row(N: int) -> int:
    """The floats in a row of coattention's softmax weights on a CPU: a whole number of the widest vectors."""
    return (N + 15) // 16 * 16
