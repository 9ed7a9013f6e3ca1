"""One file a method. Importing them all makes every class that a run folder can hold known."""

from hierax.methods import dqn, ppo, snac

__all__ = ["dqn", "ppo", "snac"]
