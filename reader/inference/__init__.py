"""Answering: the `Reader`, the engine that runs the network over any text, and the choice of spans."""
