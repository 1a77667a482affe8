"""The speed of training and answering."""
