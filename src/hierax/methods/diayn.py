"""`diayn` (Eysenbach et al.): skills that are rewarded for being told apart, trained by PPO."""

from dataclasses import dataclass

import jax
import numpy as np

from hierax import lockstep
from hierax.envs.layout import Field
from hierax.experience.policy import Transition
from hierax.learners.adam import Adam
from hierax.learners.networks import Network
from hierax.learners.ppo import PPOLearner, minibatches
from hierax.methods.discovery import DiscoveryRecipe
from hierax.methods.recipe import Recipe
from hierax.methods.stages import Found, Stage
from hierax.module import Tensor, draw_key, merge_leading, take
from hierax.options.skills import Practice, Skills, diversity_reward
from hierax.settings.discovery import DIAYN

type Learners = tuple[PPOLearner, Adam[Network]]


class DIAYNRecipe(DiscoveryRecipe[DIAYN]):
    def stages(self) -> list[Stage]:
        return [Practise(self.walk_steps)]


@dataclass(frozen=True)
class Practise:
    until: int
    phase: str = "practising skills"

    def advance(self, recipe: Recipe, found: Found, done: int, steps: int) -> bool:
        settings, layout, rng = recipe.settings, recipe.layout, recipe.rng
        if not done:
            told = layout.extended(
                Field("categories", (), sizes=(settings.num_options,), starts=(0,))
            )
            classifier = Network.create(rng, layout, settings.feature_hidden, settings.num_options)
            found["learners"] = (
                PPOLearner.create(rng, told, layout.actions, settings),
                Adam.start(classifier),
            )
        left = min(steps, max(self.until - recipe.collector.steps, settings.num_envs))
        policy = Practice(_skills(found["learners"], settings))
        moves, skill = recipe.collector.collect(
            policy, recipe.rollout_length(left, settings.rollout)
        )
        found["learners"] = _learn(found["learners"], moves, skill, draw_key(rng), settings)
        found["options"] = _skills(found["learners"], settings)
        return left < 2 * settings.num_envs * settings.rollout


def _skills(learners: Learners, settings: DIAYN) -> Skills:
    return Skills(learners[0].chooser().actor, learners[1].model, settings.option_length)


@lockstep.jit("settings")
def _learn(
    learners: Learners, moves: Transition, skill: Tensor, key: Tensor, settings: DIAYN
) -> Learners:
    (ppo, classifier), skills = learners, _skills(learners, settings)
    arrived, labels = merge_leading((moves.arrived, skill))
    classifier = classifier.holding(classifier.model.seen(arrived))
    rewarded = moves._replace(
        observation=skills.told(moves.observation, skill),
        reward=diversity_reward(classifier.model(arrived), labels).reshape(skill.shape),
        arrived=skills.told(moves.arrived, skill),
    )

    def classify(classifier: Adam[Network], rows: Tensor) -> tuple[Adam[Network], None]:
        states, true = take((arrived, labels), rows)
        return classifier.descend(
            lambda model: -diversity_reward(model(states), true).mean(), settings.feature_rate
        ), None

    practice = settings.controller().changed({"entropy": settings.skill_entropy})
    ppo = ppo.update([rewarded], [1.0], np.float32(settings.learning_rate), key, practice)
    return ppo, jax.lax.scan(
        classify, classifier, minibatches(key, len(labels), settings.minibatches, 1)
    )[0]
