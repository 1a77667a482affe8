"""The parts of ops that a whole network's kernel calls too. They lie here because an op's folder imports PyTorch."""
