"""BiLSTM with its input projection, against nn.LSTM on packed input ("eager") and on unpacked input."""

from bench import ops

if __name__ == "__main__":
    raise SystemExit(ops.main("bilstm", __doc__))
