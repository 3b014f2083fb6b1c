"""Small systems with one difficulty each, which a network learns slowly among many others."""

import numpy as np

from fantom_cli.methods.fantom.prior import flaws, machines
from fantom_cli.methods.fantom.prior.parts import (
    cycle,
    delayed,
    noise_shapes,
    pick,
    random_links,
    random_period,
    settled,
    signs,
    spread,
    standardised,
    switch,
    trend,
    wander,
)
from fantom_cli.methods.fantom.prior.scene import Scene


def drill(scene: Scene) -> None:
    """Any of the difficulties below."""
    drills = {_driven: 20, _background: 9, _loaded: 5, _equivalent: 14, _rig: 12, _sparse: 6}
    drills |= {_shaped: 8, _coarse: 9, _noisy: 11, _stepped: 6}
    pick(scene.rng, list(drills), list(drills.values()))(scene)


def _sparse(scene: Scene) -> None:
    """A few plain links between variables with a short memory."""
    rng = scene.rng
    style = machines.Style(
        gain=spread(rng, 0.4, 1.5),
        memory=pick(rng, [(0, 0), (0.2, 0.7), (0.2, 0.7), (0.5, 0.9)]),
        shapes=noise_shapes(rng, scene.n_variables, normal=0.6),
        instant=pick(rng, [0, 0, 0, 0.3]),
        longest_lag=pick(rng, [1, 1, 3]),
    )
    parents = pick(rng, [0, rng.uniform(0.2, 1.3)], [1, 3])
    links = random_links(rng, scene.n_variables, parents, pick(rng, [0, 0, 0.15]))
    machines.solve(scene, links, style)


def _shaped(scene: Scene) -> None:
    """Linear links within a row, which only the shape of the noise can orient."""
    rng, count = scene.rng, scene.n_variables
    style = machines.Style(spread(rng, 0.5, 1.4), (0, 0), noise_shapes(rng, count, 0), instant=1)
    machines.solve(scene, random_links(rng, count, rng.uniform(0.6, 1.4)), style)


def _coarse(scene: Scene) -> None:
    """Switches, counts and few levels, as causes and as effects."""
    rng, count = scene.rng, scene.n_variables
    style = machines.Style(
        gain=spread(rng, 0.7, 4),
        memory=pick(rng, [(0, 0), (0, 0), (0, 0.8)]),
        shapes=noise_shapes(rng, count),
        instant=pick(rng, [0, 0.5, 0.5, 1]),
        curved=pick(rng, [0, 0.5]),
        discrete=pick(rng, [0.3, 0.5, 1]),
    )
    machines.solve(scene, random_links(rng, count, rng.uniform(0.6, 1.3)), style)
    if rng.random() < 0.4:
        flaws.quantisation(scene)


def _noisy(scene: Scene) -> None:
    """Links, loops and slow responses, all read through sensors of about the same noise."""
    rng, count = scene.rng, scene.n_variables
    if rng.random() < 0.35:
        for j in range(count):
            course = standardised(settled(scene.noise(j), spread(rng, 1, 30)))
            causes = rng.permutation(j)[: pick(rng, [0, 1, 1])]
            if len(causes):
                followed = settled(scene.values[:, causes[0]], spread(rng, 0.5, 8))
                course = followed + pick(rng, [0, spread(rng, 0.05, 0.5)]) * course
            scene.put(j, course, causes)
    else:
        memory, instant = pick(rng, [(0.2, 0.6), (0.3, 0.9)]), pick(rng, [0, 0.5, 1])
        style = machines.Style(spread(rng, 0.5, 1.5), memory, noise_shapes(rng, count), instant)
        links = random_links(rng, count, rng.uniform(0.5, 1.2))
        machines.solve(scene, links | (links.T & (rng.random(links.shape) < 0.35)), style)
    scene.add_sensor_noise(spread(rng, 0.08, 0.5) * spread(rng, 0.75, 1.3, count))


def _stepped(scene: Scene) -> None:
    """A dial that is moved only a few times, so that little tells at which lag it acts."""
    rng, n_rows = scene.rng, scene.n_rows
    moves = np.sort(rng.uniform(0.2, 0.9, pick(rng, [1, 1, 2, 3, 5]))) * n_rows
    dial = rng.normal(size=len(moves) + 1)[np.searchsorted(moves, np.arange(n_rows))]
    scene.put(0, standardised(dial))
    machines.attach(scene, 1)


def _driven(scene: Scene) -> None:
    """Unrecorded causes that persist, so that each follower's past foretells the others."""
    rng, count = scene.rng, scene.n_variables
    for _ in range(pick(rng, [1, 1, 2])):
        followers = rng.permutation(count)[: pick(rng, [2, 3, 3, 4, 4, count])]
        cause = wander(rng, scene.n_rows, spread(rng, 1, 40))
        size, lags = spread(rng, 0.5, 2), pick(rng, [[0], [0], [0], [0, 1], [0, 1, 2]])
        for j in followers:
            loading = size * signs(rng) * spread(rng, 0.7, 1.4)
            scene.push[:, j] += loading * delayed(cause, pick(rng, lags))
        scene.followers.append(set(followers.tolist()))
    _sparse(scene)


def _background(scene: Scene) -> None:
    """One smooth course on the readings, which an idle column may show bare."""
    _sparse(scene)
    rng, n_rows = scene.rng, scene.n_rows
    if rng.random() < 0.5:
        flaws.bystanders(scene)
        return
    slow = np.cos(np.arange(n_rows) / n_rows * spread(rng, 2, 20) + rng.uniform(0, 7))
    course = pick(rng, [slow, trend(rng, n_rows), cycle(rng, n_rows, random_period(rng, n_rows))])
    sizes = spread(rng, 0.5, 6) * spread(rng, 0.7, 1.4, scene.n_variables)
    scene.values += np.outer(standardised(course), sizes)


def _loaded(scene: Scene) -> None:
    """An unrecorded load multiplies every reading."""
    _sparse(scene)
    rng, n_rows = scene.rng, scene.n_rows
    load = spread(rng, 0.2, 0.8) * wander(rng, n_rows, spread(rng, 3, 100))
    load += spread(rng, 0.05, 0.4) * wander(rng, n_rows, 0.8)
    scene.values[:] = np.exp(load[:, None] + spread(rng, 0.08, 0.4) * scene.values)
    scene.followers.append(set(range(scene.n_variables)))


def _equivalent(scene: Scene) -> None:
    """Linear Gaussian links within a row, as any of the graphs that give the same covariance.

    Without that, a direction could be guessed from the sizes of the correlations (Reisach et al.,
    2023). Reversing covered edges walks through those graphs (Chickering, 1995).
    """
    rng, count = scene.rng, scene.n_variables
    links = random_links(rng, count, rng.uniform(0.6, 1.4))
    weights = links * spread(rng, 0.4, 1.5, links.shape) * signs(rng, size=links.shape)
    mixing = np.linalg.inv(np.eye(count) - weights)
    mixing *= spread(rng, 0.7, 1.4, (count, 1))
    covariance, pairs = mixing.T @ mixing, np.argwhere(links)
    for pair in rng.choice(pairs, 10 * len(pairs)) if len(pairs) else ():
        cause, effect = pair if links[tuple(pair)] else pair[::-1]
        if rng.random() < 0.5 and (links[:, cause] != links[:, effect]).sum() == 1:
            links[cause, effect], links[effect, cause] = False, True
    for j in [*range(count)] * count:  # Each sweep settles one more generation.
        causes = np.flatnonzero(links[:, j])
        slopes = np.linalg.solve(covariance[np.ix_(causes, causes)], covariance[causes, j])
        size = np.sqrt(covariance[j, j] - covariance[j, causes] @ slopes)
        if not scene.values[:, j].any() and scene.values[:, causes].any(0).all():
            scene.values[:, j] = scene.values[:, causes] @ slopes + size * scene.noise(j)
            for cause in causes:
                scene.link(cause, j, [0])


def _rig(scene: Scene) -> None:
    """Inputs that are switched or ramped, without noise, and outputs that follow several."""
    rng, n_rows, count = scene.rng, scene.n_rows, scene.n_variables
    n_inputs, is_quick = max(1, round(count * rng.uniform(0.15, 0.45))), rng.random() < 0.55
    stay, reach = spread(rng, 1.5, 25), pick(rng, [0.4, 0.7, 1])
    for j in range(n_inputs):
        corners = np.sort(rng.uniform(0, n_rows, rng.integers(2, 6)))
        ramps = np.interp(np.arange(n_rows), corners, rng.normal(size=len(corners)))
        scene.put(j, scene.disturbed(j, 1.0 * switch(rng, n_rows, stay) if is_quick else ramps))
    shared = pick(rng, [0, 1]) * is_quick * wander(rng, n_rows, spread(rng, 1, 100))
    scene.followers.append(set(range(n_inputs, count)) if shared.any() else set())
    quiet = spread(rng, 0.03, 0.7 if is_quick else 0.15)
    for j in range(n_inputs, count):
        causes = np.flatnonzero(rng.random(n_inputs) < reach * (1 if is_quick else 0.7))
        response, slowness = np.zeros(n_rows), spread(rng, 0.5, 30)
        for cause in causes:
            acting = delayed(standardised(scene.values[:, cause]), int(spread(rng, 0.7, 6)))
            acting = settled(settled(acting, slowness), slowness * spread(rng, 0.05, 1))
            response += signs(rng) * spread(rng, 0.15, 1) * acting
        own = standardised(settled(scene.noise(j), spread(rng, 0.3, 30)))
        scene.put(j, standardised(response) + quiet * (own + shared), causes)
