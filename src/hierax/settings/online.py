"""The settings of the methods that find options while they learn, by Q-learning."""

from dataclasses import dataclass
from typing import Literal

from hierax.settings.base import Count, Discount, Natural, Positive, Share
from hierax.settings.learners import DQN


@dataclass(frozen=True, kw_only=True)
class UnifiedHRL(DQN):
    """Subgoals from clusters and anomalies, a controller and a meta-controller, learned at once.

    The settings that it shares with dqn are the meta-controller's.
    """

    name = "unified-hrl"
    recipe = "hierax.methods.unified_hrl:UnifiedRecipe"
    finds_options = True
    takes_options = False

    plain_actions: bool = False
    """Offer single actions beside the subgoals."""
    clusters: Count = 4
    """K, the number of centroids."""
    anomalies: Count = 8
    """The most anomalies that are kept."""
    anomaly_radius: Positive = 0.9
    """In typical steps: how near an anomaly counts as attaining it, or as the same anomaly."""
    recent_steps: Count = 10_000
    """The experience that subgoals are found in."""
    refit_steps: Count = 2048
    """Steps between two searches for subgoals."""
    random_subgoal_steps: Natural = 4096
    """Steps at the start in which the controller chases random states."""
    option_length: Count = 50
    """Steps after which a subgoal is given up."""
    controller: Literal["plain", "kwta"] = "plain"
    """The controller's network. kwta is the paper's sparse one."""
    controller_epsilon: Share = 0.2
    """The chance that the controller acts at random in training."""
    controller_gamma: Discount = 0.95
    """The discount of the intrinsic reward."""
    controller_rate: Positive = 2e-3
    """The controller's Adam step."""
    controller_target_rate: Share = 0.1
    """The share of the way that its target network moves after each update."""
    random_meta: bool = False
    """Choose subgoals at random: the paper's control."""


@dataclass(frozen=True, kw_only=True)
class DCEO(DQN):
    """Deep covering eigenoptions: flat Q-learning that explores by Laplacian options."""

    name = "dceo"
    recipe = "hierax.methods.dceo:DCEORecipe"
    finds_options = True
    takes_options = False

    eigenvectors: Count = 5
    """Each gives two options."""
    option_chance: Share = 0.9
    """The chance that exploring starts an option, and does not take one random action."""
    option_length: Count = 10
    """An option's mean length."""
    option_gamma: Discount = 0.99
    """The discount of the options' rewards."""
