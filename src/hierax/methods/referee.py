"""Who acts in `landmarks`' next episode, and whose play is saved. Judged on counted steps only."""

from dataclasses import dataclass, field

import numpy as np

from hierax.methods.pilot import Actor, Flight
from hierax.storage import stored

_REMEMBERED = 100
_FEWEST = 4
_KEPT_SHARE = 0.75


@stored
@dataclass
class Referee:
    returns: dict[str, list[float]] = field(default_factory=lambda: {"plan": [], "network": []})
    lost: list[bool] = field(default_factory=list)
    """For the plan's recent episodes: whether many steps went unforeseen."""
    kept: list[float] = field(default_factory=list)
    """For the same: the share of its promise that it delivered. 0 if it found no way in time."""
    owed: dict[str, float] = field(
        default_factory=lambda: dict.fromkeys(("explorer", "plan", "network"), 0.0)
    )
    """Steps that each actor is behind its share."""
    network_steps: int = 0
    """Since the network took the lead."""
    idled: list[bool] = field(default_factory=list)
    """For the network's recent episodes."""

    def record(self, flight: Flight, shares: dict[Actor, float]) -> None:
        for actor, share in shares.items():
            self.owed[actor] += (share - (actor == flight.actor)) * flight.steps * (len(shares) > 1)
        if flight.ended and flight.actor != "explorer":
            self.returns[flight.actor] = [*self.returns[flight.actor], flight.total][-_REMEMBERED:]
        if flight.ended and flight.actor == "network":
            self.idled = [*self.idled, flight.idled][-2 * _FEWEST :]
        if flight.ended and flight.actor == "plan":
            self.lost = [*self.lost, flight.unforeseen > 0.15 * flight.steps + 1][-_FEWEST:]
            if flight.promised or flight.timed_out:
                kept = flight.delivered / flight.promised if flight.promised else 0.0
                self.kept = [*self.kept, kept][-3 * _FEWEST :]
        self.network_steps = (self.network_steps + flight.steps) * self.network_leads()

    def next_actor(self, shares: dict[Actor, float]) -> Actor:
        return max(shares, key=self.owed.__getitem__)

    def plan_is_untried(self) -> bool:
        return len(self.returns["plan"]) < _FEWEST

    def plan_is_lost(self) -> bool:
        """Whether cells mislead it: steps surprise it, or it delivers far less than it promises."""
        return 2 * sum(self.lost) > _FEWEST or self.plan_falls_short()

    def plan_falls_short(self) -> bool:
        if len(self.kept) < _FEWEST:
            return False
        error = np.std(self.kept) / np.sqrt(len(self.kept) - 1)
        return bool(np.mean(self.kept) + 2 * error < _KEPT_SHARE)

    def network_leads(self) -> bool:
        """A tie goes to the plan, unless it is lost: then the burden of proof is on it."""
        measured = len(self.returns["network"]) >= _FEWEST and not self.network_hides()
        return measured and self.lead() > (-1 if self.plan_is_lost() else 0.5)

    def network_hides(self) -> bool:
        """Whether it is ahead only by doing nothing, while exploring runs into penalties."""
        if not self.idled:
            return False
        best = np.argmax(self.returns["network"][-len(self.idled) :])
        return self.idled[best] and self.lead() > 0

    def lead(self) -> float:
        """The network's return above the plan's, in standard errors, over their later episodes."""
        plan, network = (past[-max(_FEWEST, len(past) // 3) :] for past in self.returns.values())
        if not (plan and network):
            return 0.0
        error = np.sqrt(np.var(plan) / len(plan) + np.var(network) / len(network))
        return float((np.mean(network) - np.mean(plan)) / (error + 1e-12))
