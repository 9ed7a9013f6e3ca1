"""Built-in worlds, map files, and the adapter for Gymnasium environments."""
