"""Linear equations whose noises share hidden autoregressive factors, by Whittle's likelihood."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag, solve_discrete_are

from fantom_cli.methods.fantom.stats.regression import least_squares

TAPS = 3  # rows over which a factor reaches its variables, each in its own way
_ITERATIONS, _CONVERGED = 60, 0.05
_LEAST_OWN_NOISE = 0.6  # of a residual's variance: under it, the factor is that variable itself
_MOST_PERSISTENT = 0.999
_FIRST_PERSISTENCE = 0.9


class Spectra(NamedTuple):
    """Fourier coefficients, scaled so that white noise of variance 1 has power 1."""

    angles: np.ndarray  # (frequencies,)
    targets: np.ndarray  # (frequencies, variables)
    columns: np.ndarray  # (frequencies, terms)
    owners: np.ndarray  # (terms,) the variable whose equation has each


@dataclass(frozen=True)
class FactorModel:
    terms: np.ndarray  # places among the columns
    slopes: np.ndarray  # (terms,)
    noise: np.ndarray  # (variables,) logs of each one's own variance, above the least
    loadings: np.ndarray  # (variables, factors, taps)
    memory: np.ndarray  # (factors,) inverse tanh of the persistence

    @property
    def flat(self) -> np.ndarray:
        return np.concatenate([self.slopes, self.noise, self.loadings.ravel(), self.memory])

    @property
    def variances(self) -> np.ndarray:
        return np.exp(self.noise) + _LEAST_OWN_NOISE

    @property
    def persistence(self) -> np.ndarray:
        return _MOST_PERSISTENT * np.tanh(self.memory)

    def with_weights(self, flat: np.ndarray) -> "FactorModel":
        ends = np.cumsum([self.slopes.size, self.noise.size, self.loadings.size])
        slopes, noise, loadings, memory = np.split(flat, ends)
        loadings = loadings.reshape(self.loadings.shape)
        return FactorModel(self.terms, slopes, noise.clip(-10, 10), loadings, memory.clip(-5, 5))

    def weights(self, owners: np.ndarray) -> np.ndarray:
        """(terms, variables) the slopes, each under the variable whose equation has it."""
        return (owners[self.terms, None] == np.arange(len(self.noise))) * self.slopes[:, None]


def scores(model: FactorModel, spectra: Spectra) -> tuple[float, np.ndarray, np.ndarray]:
    """The negative log-likelihood and its gradient at each frequency, (frequencies, weights).

    The last is the residuals (frequencies, variables) times their inverse covariance.
    """
    columns, owners = spectra.columns[:, model.terms], spectra.owners[model.terms]
    residuals = spectra.targets - columns @ model.weights(spectra.owners)
    rho, cosines, variances = model.persistence, np.cos(spectra.angles)[:, None], model.variances
    power = 1 / (1 + rho**2 - 2 * rho * cosines)  # (frequencies, factors)
    delays = np.exp(-1j * np.outer(spectra.angles, np.arange(TAPS)))
    loadings = np.tensordot(delays, model.loadings, (1, 2))  # (frequencies, variables, factors)
    # Woodbury's identity leaves a matrix of factors by factors to invert at each frequency.
    pull = loadings / variances[:, None]
    inner = loadings.conj().mT @ pull + np.eye(len(rho)) / power[:, None]
    through = pull @ np.linalg.inv(inner)
    seen = np.einsum("fva,fv->fa", pull.conj(), residuals)
    whitened = residuals / variances - np.einsum("fva,fa->fv", through, seen)
    log_det = np.linalg.slogdet(inner)[1] + np.log(power).sum(1) + np.log(variances).sum()
    misfit = float(log_det.sum() + (residuals.conj() * whitened).real.sum())

    diagonal = 1 / variances - (through * pull.conj()).real.sum(2) - np.abs(whitened) ** 2
    along = whitened[:, :, None] * np.einsum("fv,fva->fa", whitened.conj(), loadings)[:, None]
    by_loading = through - along * power[:, None]
    by_power = (by_loading * loadings.conj()).real.sum(1) / power
    rise = 2 * power**2 * (cosines - rho) * (_MOST_PERSISTENT - rho**2 / _MOST_PERSISTENT)
    gradients = [
        -2 * (whitened[:, owners].conj() * columns).real,
        diagonal * np.exp(model.noise),
        2 * (by_loading.conj()[..., None] * delays[:, None, None]).real.reshape(len(power), -1),
        by_power * rise,
    ]
    return misfit, np.hstack(gradients), whitened


def fit(model: FactorModel, spectra: Spectra) -> tuple[FactorModel, float, np.ndarray]:
    """The best model from this start, its misfit, and its weights' covariance."""
    misfit, gradients, _ = scores(model, spectra)
    damping = 1e-3
    for _ in range(_ITERATIONS):
        information, gradient = gradients.T @ gradients, gradients.sum(0)
        ridge = np.diag(damping * information.diagonal() + 0.1)
        step = np.linalg.solve(information + ridge, gradient)
        if step @ gradient < _CONVERGED:
            break
        trial = model.with_weights(model.flat - step)
        trial_misfit, trial_gradients, _ = scores(trial, spectra)
        if trial_misfit < misfit:
            model, misfit, gradients, damping = trial, trial_misfit, trial_gradients, damping / 4
        else:
            damping = max(1e-3, 8 * damping)
    information = gradients.T @ gradients
    return model, misfit, np.linalg.inv(information + 0.1 * np.eye(len(information)))


def pruned(
    model: FactorModel, spectra: Spectra, penalties: np.ndarray
) -> tuple[FactorModel, float]:
    """Without the terms that gain less than their `penalties` (columns,), and its total cost."""
    while True:
        model, misfit, covariance = fit(model, spectra)
        slopes, count = model.slopes.copy(), len(model.slopes)
        covariance, kept = covariance[:count, :count], np.ones(count, dtype=bool)
        while kept.any():
            worth = slopes**2 / (2 * covariance.diagonal().clip(min=1e-30)) - penalties[model.terms]
            at = int(np.where(kept, worth, np.inf).argmin())
            if worth[at] > 0:
                break
            pull = covariance[at] / covariance[at, at]
            slopes, covariance = (
                slopes - pull * slopes[at],
                covariance - np.outer(pull, covariance[at]),
            )
            kept[at] = False
        if kept.all():
            return model, misfit + penalties[model.terms].sum()
        model = replace(model, terms=model.terms[kept], slopes=slopes[kept])


def regression(terms: np.ndarray, spectra: Spectra) -> FactorModel:
    """Least squares for each equation, with no factor."""
    n_variables = spectra.targets.shape[1]
    slopes, noise = np.zeros(len(terms)), np.zeros(n_variables)
    for variable, target in enumerate(spectra.targets.T):
        own = spectra.owners[terms] == variable
        columns = spectra.columns[:, terms[own]]
        design, values = (np.concatenate([part.real, part.imag]) for part in (columns, target))
        slopes[own] = least_squares(design.T, values)
        variance = np.mean(np.abs(target - columns @ slopes[own]) ** 2)
        noise[variable] = np.log(max(variance - _LEAST_OWN_NOISE, 0.05))
    return FactorModel(terms, slopes, noise, np.zeros((n_variables, 0, TAPS)), np.zeros(0))


def with_a_factor(model: FactorModel, spectra: Spectra) -> FactorModel:
    """One more, loaded along the strongest correlation that the residuals have left."""
    whitened = scores(model, spectra)[2]
    correlation = np.corrcoef(np.concatenate([whitened.real, whitened.imag]).T)
    sizes, directions = np.linalg.eigh(np.nan_to_num(correlation))
    loading = directions[:, -1] * np.sqrt(0.3 * max(sizes[-1] - 1, 0.01) * model.variances)
    return replace(
        model,
        loadings=np.hstack([model.loadings, loading[:, None, None] * np.eye(TAPS)[0]]),
        memory=np.append(model.memory, np.arctanh(_FIRST_PERSISTENCE)),
    )


def forecasts(model: FactorModel, residuals: np.ndarray) -> np.ndarray:
    """(rows, variables) the factors' part in `residuals`, as a Kalman filter expects it."""
    step = block_diag(
        *(np.eye(TAPS, k=-1) + np.diag(np.eye(TAPS)[0] * p) for p in model.persistence)
    )
    shocks = np.diag(np.tile(np.eye(TAPS)[0], len(model.memory)))
    loadings, own = model.loadings.reshape(len(model.noise), -1), np.diag(model.variances)
    doubt = solve_discrete_are(step.T, loadings.T, shocks, own)
    gain = step @ np.linalg.solve(loadings @ doubt @ loadings.T + own, loadings @ doubt).T
    pushes, carry = residuals @ gain.T, step - gain @ loadings
    states = np.zeros_like(pushes)
    for row in range(1, len(states)):
        states[row] = carry @ states[row - 1] + pushes[row - 1]
    return states @ loadings.T
