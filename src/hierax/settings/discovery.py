"""The settings of the methods that find options first. PPO's settings are their controller's."""

from dataclasses import dataclass
from typing import Annotated, Literal

from hierax.errors import UsageError
from hierax.settings.base import (
    Chance,
    Count,
    Discount,
    Natural,
    NonNegative,
    Positive,
    Range,
    Share,
)
from hierax.settings.learners import PPO


@dataclass(frozen=True, kw_only=True)
class Discovery(PPO):
    finds_options = True

    discovery_steps: Count = 10_240
    """Steps spent on finding options, and at most half of the budget. `discover` spends it all."""
    walk_hold: Count = 16
    """The longest that the random walk holds an action."""
    curious_walk: bool = True
    """The walk prefers what it has tried least. Without this and holds, it is the uniform walk."""
    num_options: Annotated[int, Range(2, wording="at least 2")] = 16
    """How many options to find."""
    option_length: Count = 4
    """Steps after which an option stops."""
    feature_hidden: tuple[Count, ...] = (64, 64)
    """Widths of the hidden layers of every network that discovery trains."""
    feature_batch: Count = 128
    """Transitions in each of their gradient steps."""
    feature_rate: Positive = 3e-3
    """Their Adam step."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.feature_hidden:
            raise UsageError("feature_hidden needs at least one layer. Try 64 64.")
        if self.num_options % 2:
            raise UsageError(
                f"Options come in pairs, so num_options={self.num_options} must be even."
            )

    def controller(self) -> PPO:
        """Equal controllers share their compiled code, whichever method found the options."""
        return PPO(**{name: getattr(self, name) for name in PPO.names()})


@dataclass(frozen=True, kw_only=True)
class SuccessorFeatures(Discovery):
    feature_width: Count = 32
    """Features of a state, over both blocks."""
    feature_gamma: Discount = 0.9
    """The discount of the successor features."""
    encoder_updates: Natural = 400
    """Gradient steps on the reward and next-state losses."""
    successor_updates: Natural = 3000
    """Gradient steps on the successor features."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.num_options // 2 >= self.feature_width:
            raise UsageError(
                f"num_options={self.num_options} needs more than {self.feature_width} features. "
                f"Lower it, or raise feature_width to {self.num_options}."
            )


@dataclass(frozen=True, kw_only=True)
class SNAC(SuccessorFeatures):
    """Greedy options along the principal components of split, dueling successor features."""

    name = "snac"
    recipe = "hierax.methods.snac:SNACRecipe"

    paper: bool = False
    """The paper's form: a uniform walk, options that run in full, and none of the additions."""
    reward_option: bool = True
    """Add an option that is greedy on the learned reward."""
    split: bool = True
    """Learn object features from the reward, apart from the spatial ones."""
    focused: bool = True
    """With the split, spatial features predict the categories that actions move, and little else."""
    dueling: bool = True
    """Give the successor features a dueling head."""
    directions: Literal["pca", "eigen", "kmeans", "random"] = "pca"
    """How directions are found in the successor features."""

    def __post_init__(self) -> None:
        if self.paper:
            form = {
                "walk_hold": 1,
                "curious_walk": False,
                "plain_actions": False,
                "reward_option": False,
                "focused": False,
                "stop_stalled": False,
            }
            for name, value in form.items():
                if getattr(self, name) == getattr(type(self), name):
                    object.__setattr__(self, name, value)
        super().__post_init__()


@dataclass(frozen=True, kw_only=True)
class RandomOptions(SNAC):
    """`snac` along random directions: whether it matters which options are found."""

    name = "random-options"

    option_share: Chance = 0.5
    """The chance that an untrained controller picks an option and not a plain action."""
    reward_option: bool = False
    """Add an option that is greedy on the learned reward."""
    directions: Literal["pca", "eigen", "kmeans", "random"] = "random"
    """How directions are found in the successor features."""


@dataclass(frozen=True, kw_only=True)
class Climbing(Discovery):
    option_length: Count = 16
    """Steps after which an option stops."""
    option_gamma: Discount = 0.9
    """The discount of the options' rewards."""
    option_updates: Natural = 1000
    """Gradient steps on the options' values."""


@dataclass(frozen=True, kw_only=True)
class SFEigenoptions(Climbing, SuccessorFeatures):
    """Options that climb the leading eigenvectors of deep successor features."""

    name = "sf-eigenoptions"
    recipe = "hierax.methods.sf_eigenoptions:SFEigenoptionsRecipe"

    option_length: Count = 4
    """Steps after which an option stops."""


@dataclass(frozen=True, kw_only=True)
class SuccessorOptions(Climbing, SuccessorFeatures):
    """An option to the centre of each cluster of successor features."""

    name = "successor-options"
    recipe = "hierax.methods.successor_options:SuccessorOptionsRecipe"


@dataclass(frozen=True, kw_only=True)
class Spectral(Climbing):
    laplacian_hidden: tuple[Count, ...] = (128, 256)
    """Widths of the eigenvector network's hidden layers."""
    laplacian_batch: Annotated[int, Range(2, wording="at least 2")] = 256
    """Pairs of states in each of its gradient steps."""


@dataclass(frozen=True, kw_only=True)
class Laplacian(Spectral):
    """Options that climb the graph Laplacian's smoothest eigenvectors, learned with ALLO."""

    name = "laplacian"
    recipe = "hierax.methods.laplacian:LaplacianRecipe"

    eigenvectors: Count = 10
    """Columns of the options' features, and at least one for each pair of options."""
    laplacian_updates: Count | None = None
    """Gradient steps on the eigenvectors. By default one for 100 steps, from 500 to 8,000."""


@dataclass(frozen=True, kw_only=True)
class Covering(Spectral):
    """Deep covering options: each round joins the two ends of the Fiedler vector."""

    name = "covering"
    recipe = "hierax.methods.covering:CoveringRecipe"

    option_length: Count = 8
    """Steps after which an option stops."""
    discovery_steps: Count = 16_384
    """Steps spent on finding options, and at most half of the budget. `discover` spends it all."""
    laplacian_hidden: tuple[Count, ...] = (64, 64)
    """Widths of the eigenvector network's hidden layers."""
    laplacian_batch: Annotated[int, Range(2, wording="at least 2")] = 128
    """Pairs of states in each of its gradient steps."""
    laplacian_updates: Count = 300
    """Gradient steps on each round's eigenvector."""
    option_updates: Natural = 400
    """Gradient steps on each round's options."""
    end_share: Share = 0.1
    """An option stops in this share of the visited states, at its end of the eigenvector."""


@dataclass(frozen=True, kw_only=True)
class DIAYN(Discovery):
    """Diversity is all you need: skills that a classifier can tell apart."""

    name = "diayn"
    recipe = "hierax.methods.diayn:DIAYNRecipe"

    discovery_steps: Count = 20_480
    """Steps spent on finding options, and at most half of the budget. `discover` spends it all."""
    skill_entropy: NonNegative = 0.3
    """The weight of the skills' entropy bonus."""
