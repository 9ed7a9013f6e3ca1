"""The contract between a method and the runner."""

import abc
import pkgutil
from dataclasses import dataclass, field

import numpy as np

from hierax.envs.layout import Layout, Observation
from hierax.experience.collector import Collector
from hierax.experience.options import Options
from hierax.experience.policy import Policy
from hierax.settings.base import Method
from hierax.storage import stored


@dataclass(frozen=True)
class Context:
    """All that a method is given. It sees no map, no true position and no path."""

    layout: Layout
    collector: Collector
    rng: np.random.Generator
    """The method's randomness. The runner saves it."""
    budget: int
    options: Options | None = None
    """Options that were found before, which replace the method's own discovery."""
    discover_only: bool = False


@stored
@dataclass
class Findings:
    """What a method wants drawn. Points are rows of the map's cells, or else of `positions`."""

    bars: dict[str, dict[str, float]] = field(default_factory=dict)
    marks: dict[str, np.ndarray] = field(default_factory=dict)
    regions: np.ndarray | None = None
    """A cluster's number for each point."""
    edges: np.ndarray | None = None
    route: np.ndarray | None = None
    positions: np.ndarray | None = None


class Recipe[S: Method, State](abc.ABC):
    """A method. Its state is a tree of arrays and stored classes, which the runner saves.

    The runner owns the budget, the evaluations and the checkpoints.
    """

    pauses_between_episodes = False
    """Whether a round ends with its episode, so that an evaluation can wait for a shared copy."""

    def __init__(self, settings: S, context: Context) -> None:
        self.settings = settings
        self.context = context
        self.layout, self.collector, self.rng = context.layout, context.collector, context.rng

    @abc.abstractmethod
    def init(self) -> State: ...

    @abc.abstractmethod
    def advance(self, state: State, steps: int) -> State:
        """One short round of work, which takes at most `steps` steps. It may change `state`."""

    @abc.abstractmethod
    def policy(self, state: State) -> Policy:
        """What is evaluated and saved. It must not learn as it acts."""

    def phase(self, state: State) -> str:
        """A few words for the progress line."""
        return "learning"

    def busy(self, state: State) -> bool:
        """Whether there is work that needs no steps, to be done even when the budget is spent."""
        return False

    def options(self, state: State) -> Options | None:
        return self.context.options

    def discovery_steps(self, state: State) -> int:
        return 0

    def discovery_is_over(self, state: State) -> bool:
        """Whether more steps would leave the options as they are."""
        return False

    def notes(self, state: State) -> list[str]:
        """Sentences for the summary and the report."""
        return []

    def findings(self, state: State, cells: Observation | None) -> Findings:
        """For the report. On a map, `cells` holds the observation of each floor cell."""
        return Findings()

    def round_steps(self, state: State) -> int:
        """Steps in a full round, where a shorter one would have to be compiled."""
        return self.settings.num_envs * getattr(self.settings, "rollout", 1)

    def rollout_length(self, steps: int, wanted: int) -> int:
        return min(wanted, steps // self.settings.num_envs)


def build(settings: Method, context: Context) -> Recipe:
    recipe = type(settings).recipe
    return (pkgutil.resolve_name(recipe) if isinstance(recipe, str) else recipe)(settings, context)
