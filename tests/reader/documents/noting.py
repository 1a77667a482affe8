"""A stand-in for the sentence encoder, which costs nothing and notes what it is given."""

import numpy as np

from reader.documents.encoding import hash_of


class Noting:
    """Gives each text a random vector of its own, and stops as Ctrl-C would once it has embedded `most`."""

    def __init__(self):
        self.texts, self.most = [], float("inf")

    def embed(self, texts, threads=None):
        if len(self.texts) >= self.most:
            raise KeyboardInterrupt
        self.texts += texts
        return np.array([self.vector(text) for text in texts], np.float32)

    @staticmethod
    def vector(text):
        drawn = np.random.default_rng(hash_of(text)).standard_normal(384).astype(np.float32)
        return drawn / np.linalg.norm(drawn)

    def taken(self):
        texts, self.texts = self.texts, []
        return sorted(texts)
