"""The network, its configuration, and the folder that stores it."""
