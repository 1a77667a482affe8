"""The parts of ops that a whole network's kernel calls too. They are here because an op's folder imports PyTorch."""
