"""The settings of the flat methods, which also learn to choose among options."""

from dataclasses import dataclass
from typing import Literal

from hierax.errors import UsageError
from hierax.settings.base import (
    Chance,
    Count,
    Discount,
    Method,
    Natural,
    NonNegative,
    Positive,
    Share,
)


@dataclass(frozen=True, kw_only=True)
class Learner(Method):
    takes_options = True
    hold = 1

    hidden: tuple[Count, ...] = (64, 64)
    """Widths of the hidden layers."""
    waves: Natural = 0
    """Random sines added to an observation of up to four numbers, so that a network can draw walls."""
    gamma: Discount = 0.99
    """The discount of one step."""
    plain_actions: bool = True
    """Offer single actions beside the options."""
    stop_stalled: bool = True
    """End an option at a step that leaves the observation as it was."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.hidden:
            raise UsageError("hidden needs at least one layer. Try 64 64.")


@dataclass(frozen=True, kw_only=True)
class PPO(Learner):
    """Proximal policy optimisation, over actions or over given options."""

    name = "ppo"
    recipe = "hierax.methods.ppo:PPORecipe"

    num_envs: Count = 16
    """Copies of the environment that step together."""
    rollout: Count = 64
    """Steps of each copy between updates."""
    epochs: Count = 4
    """Passes over each rollout."""
    minibatches: Count = 4
    """Updates in each pass."""
    learning_rate: Positive = 3e-3
    """Adam's step at the start."""
    anneal: bool = True
    """Lower the learning rate to 0 over the budget."""
    gae_lambda: Share = 0.95
    """The trace decay, applied once a decision."""
    clip: Positive = 0.2
    """How far an update may move an action's probability ratio from 1."""
    entropy: NonNegative = 0.01
    """The weight of the entropy bonus."""
    value_weight: Positive = 0.5
    """The weight of the value loss."""
    advantage_floor: Positive = 0.01
    """Advantages smaller than this share of the largest return are not scaled up to size 1."""
    max_grad_norm: Positive = 0.5
    """Gradients are clipped to this length."""
    activation: Literal["tanh", "relu"] = "tanh"
    """Of the hidden layers. Images always use relu."""
    option_share: Chance = 0.15
    """The chance that an untrained controller picks an option and not a plain action."""
    greedy: bool = False
    """Evaluate and save the most likely choice, not a drawn one."""


@dataclass(frozen=True, kw_only=True)
class PPORepeat(PPO):
    """PPO with each action held: how much of an option's gain is only persistence."""

    name = "ppo-repeat"

    hold: Count = 4
    """Steps for which each action is repeated."""


@dataclass(frozen=True, kw_only=True)
class PPORND(PPO):
    """PPO with a bonus for novelty, by random network distillation."""

    name = "ppo-rnd"
    recipe = "hierax.methods.ppo_rnd:RNDRecipe"
    takes_options = False

    bonus_weight: NonNegative = 0.1
    """The weight of the bonus's advantage, beside 1 for the reward's."""
    predictor_rate: Positive = 1e-2
    """Adam's step for the predictor."""


@dataclass(frozen=True, kw_only=True)
class DQN(Learner):
    """Double Q-learning with n-step returns, over actions or over given options."""

    name = "dqn"
    recipe = "hierax.methods.dqn:DQNRecipe"

    rollout: Count = 16
    """Steps of each copy between rounds of updates."""
    steps_per_update: Positive = 8.0
    """Environment steps for each gradient step."""
    batch_size: Count = 64
    """Transitions in each gradient step."""
    learning_rate: Positive = 1e-3
    """Adam's step."""
    n_step: Count = 3
    """Decisions whose rewards a target sums before it bootstraps."""
    target_rate: Share = 0.02
    """The share of the way that the target network moves after each update."""
    replay_size: Count | None = None
    """Transitions that the memory holds. By default 100,000, or as many as fit in 0.7 GB."""
    warmup_steps: Natural = 1000
    """Steps before the first update."""
    epsilon: Share = 0.05
    """The chance of a random choice, once it has fallen."""
    greedy: bool = True
    """Evaluate and save the best choice, with none of the random ones."""
    exploration_steps: Count = 40_000
    """Steps over which that chance falls from 1."""
