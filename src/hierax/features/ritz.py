"""Eigenvectors from a network's span, by one small eigenproblem (Rayleigh-Ritz)."""

from hashlib import blake2b

import jax
import numpy as np
from scipy import sparse
from scipy.sparse import csgraph, linalg

from hierax.envs.layout import Observation
from hierax.experience.replay import Replay
from hierax.learners.layers import Dense
from hierax.learners.networks import Network
from hierax.module import in_batches

_MOST_TRANSITIONS = 30_000
_SHIFT = 2e-3

_hidden = jax.jit(Network.hidden)


def rayleigh_ritz(network: Network, walk: Replay, count: int) -> Network:
    """The `count` smoothest non-constant functions in the span of the network's last layer.

    Gradient descent finds that span long before it tells close eigenvectors apart. The problem is
    posed on the inverse of the Laplacian, which a network's small ripples hardly disturb.
    """
    states, links = _walk_graph(walk)
    mass = links.sum(1)
    basis = in_batches(lambda batch: _hidden(network, batch), states).astype(np.float64)
    mean = mass @ basis / mass.sum()
    basis -= mean
    weighted = basis * mass[:, None] / mass.sum()
    variances, axes = np.linalg.eigh(basis.T @ weighted)
    kept = variances > 1e-9 * max(variances[-1], 1e-20)
    whitening = axes[:, kept] / np.sqrt(variances[kept])
    shifted = sparse.csc_array(csgraph.laplacian(links) + sparse.diags_array(_SHIFT * mass))
    inverse = weighted.T @ linalg.splu(shifted, "MMD_AT_PLUS_A", diag_pivot_thresh=0).solve(
        weighted
    )
    smoothest = np.linalg.eigh(whitening.T @ inverse @ whitening).eigenvectors[:, ::-1]
    weight = np.zeros((len(mean), count), np.float32)  # a tiny world has fewer than `count`
    weight[:, : kept.sum()] = whitening @ smoothest[:, :count]
    return network.with_output(Dense(weight, (-mean @ weight).astype(np.float32)))


def _walk_graph(walk: Replay) -> tuple[Observation, sparse.csr_array]:
    """The distinct states, and symmetric links in which each (state, action) counts once.

    However often it was tried: that removes the walk's sampling noise, and its bias to the start.
    """
    walk = jax.device_get(walk)
    rows, prints = walk.rows(), _fingerprints(walk.stored)
    ends = walk.later(rows, 1)
    choices = prints[rows] + walk.action[rows].astype(np.uint64)
    _, choice, tries = np.unique(choices, return_inverse=True, return_counts=True)
    outcomes = choices * np.uint64(0x9E3779B97F4A7C15) + prints[ends]
    _, firsts, repeats = np.unique(outcomes, return_index=True, return_counts=True)
    # In the walk's order, so that episodes stay whole where no state repeats.
    order = np.argsort(firsts)[: _MOST_TRANSITIONS // (5 if walk.stored.images else 1)]
    firsts, weights = firsts[order], repeats[order] / tries[choice[firsts[order]]]
    touched = np.append(rows[firsts], ends[firsts])
    _, examples, nodes = np.unique(prints[touched], return_index=True, return_inverse=True)
    links = sparse.csr_array((weights, np.split(nodes, 2)), shape=(len(examples),) * 2)
    return walk.observations(touched[examples]), links + links.T


def _fingerprints(observation: Observation) -> np.ndarray:
    """A 64-bit hash of each row."""
    leaves = [leaf.reshape(len(leaf), -1) for leaf in jax.tree.leaves(observation[:3]) if leaf.size]
    digests = (blake2b(b"".join(row), digest_size=8).digest() for row in zip(*leaves, strict=True))
    return np.frombuffer(b"".join(digests), np.uint64)
