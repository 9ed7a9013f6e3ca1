"""The settings of the methods that find options while they learn, by Q-learning."""

from dataclasses import dataclass
from typing import Annotated, Literal

from hierax.settings.base import Count, Discount, Method, Natural, Positive, Range, Share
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
    hold: Count = 1
    """Steps for which such an action is repeated."""
    stop_stalled: bool = False
    """End an option at a step that leaves the observation as it was."""
    n_step: Count = 1
    """Decisions whose rewards a target sums before it bootstraps."""
    epsilon: Share = 0.2
    """The chance of a random subgoal, once it has fallen."""
    exploration_steps: Count = 10_000
    """Steps over which the chance of exploring falls from 1."""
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
    controller_epsilon: Share = 0.7
    """The chance that the controller acts at random in training, in the boldest copy. In the
    others it is spread evenly down toward 0, so that some wander while others exploit."""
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

    exploration_steps: Count = 10_000
    """Steps over which the chance of exploring falls from 1."""
    n_step: Count = 8
    """Steps whose rewards a target sums before it bootstraps."""
    eigenvectors: Count = 5
    """Each gives two options."""
    option_chance: Share = 0.9
    """The chance that exploring starts an option, and does not take one random action."""
    option_length: Count = 10
    """An option's mean length."""
    option_gamma: Discount = 0.99
    """The discount of the options' rewards."""


@dataclass(frozen=True, kw_only=True)
class Landmarks(Method):
    """A graph of places, planned over to explore and to win. A Q-network takes over where it must."""

    name = "landmarks"
    recipe = "hierax.methods.landmarks:LandmarksRecipe"
    finds_options = True

    num_envs: Annotated[int, Range(1, 1, "1, because landmarks plans between steps")] = 1
    """It uses one copy of the environment."""
    first_walk: Count = 200
    """Random steps from which the first metric is fitted."""
    steps_per_cell: Positive = 30.0
    """Where the state is continuous, the resolution grows to one cell for this many steps."""
    max_cells: Count = 200_000
    """The most cells that the graph holds."""
    num_options: Count = 16
    """The most landmarks that become options."""
    network_fallback: bool = True
    """Start a Q-network where cells do not fit."""
    hidden: tuple[Count, ...] = (128, 128)
    """Widths of its hidden layers."""
    learning_rate: Positive = 1e-3
    """Its Adam step."""
    steps_per_update: Positive = 4.0
    """Environment steps for each of its gradient steps."""
    n_step: Count = 8
    """Steps whose rewards its targets sum."""
    target_rate: Share = 0.02
    """The share of the way that its target network, which is the one saved, moves in an update."""
    gamma: Discount = 0.99
    """Its discount. The graph's follows the length of an episode."""
    epsilon: Share = 0.03
    """The chance that it acts at random in training."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self.network()

    def network(self) -> DQN:
        shared = {name: getattr(self, name) for name in self.names() if name in DQN.names()}
        return DQN(**shared, rollout=64, warmup_steps=0, exploration_steps=1)
