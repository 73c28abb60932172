"""A constant-velocity Kalman filter for all tracks at once, fed with positions and Doppler."""

import numpy as np

from physfusion_ros.sensing.geometry import Array
from physfusion_ros.tracking.table import sums

BEARING_SIGMA_RAD, RANGE_SIGMA_M, DOPPLER_SIGMA_MPS = 0.006, 0.15, 0.12
WANDER = 0.6  # the share of an object's spread by which the middle of its returns wanders
MOST_DOPPLERS = 8  # more returns in one scan share the same errors


def predict(tracks: Array, elapsed_s: float, agility: Array) -> None:
    """Move the states on. `agility` [T] is the spectral density of acceleration, m^2/s^3."""
    step = np.eye(4) + elapsed_s * np.eye(4, k=2)
    noise = np.kron([[elapsed_s**3 / 3, elapsed_s**2 / 2], [elapsed_s**2 / 2, elapsed_s]], np.eye(2))
    tracks["state"] = tracks["state"] @ step.T
    tracks["covariance"] = step @ tracks["covariance"] @ step.T + agility[:, None, None] * noise


def polar_noise(
    offsets: Array, range_sigma_m: Array | float, bearing_sigma_rad: float = BEARING_SIGMA_RAD
) -> Array:
    """The covariance [K, 2, 2] of places at `offsets` [K, 2] from a sensor."""
    range2 = np.maximum((offsets**2).sum(1), 1e-6)[:, None, None]
    along = offsets[:, :, None] * offsets[:, None] / range2
    return along * np.reshape(range_sigma_m, (-1, 1, 1)) ** 2 + (np.eye(2) - along) * (
        range2 * bearing_sigma_rad**2 + 0.01
    )


def middles(xy: Array, groups: Array, count: int, sensor: Array) -> tuple[Array, Array]:
    """The mean [K, 2] of each group of returns, and its covariance. No group may be empty."""
    sizes = np.bincount(groups, minlength=count)[:, None]
    mean = sums(xy, groups, count) / sizes
    offsets = xy - mean[groups]
    spread = sums(offsets[:, :, None] * offsets[:, None], groups, count) / sizes[..., None]
    return mean, polar_noise(mean - sensor, RANGE_SIGMA_M) + spread * (
        WANDER**2 + 1 / sizes[..., None]
    ) + np.eye(2) * 0.3 / sizes[..., None]


def surprise(tracks: Array, places: Array, noise: Array) -> Array:
    """The squared Mahalanobis distance of each track from its measured place."""
    error = places - tracks["state"][:, :2]
    return (error * np.linalg.solve(tracks["covariance"][:, :2, :2] + noise, error[..., None])[..., 0]).sum(1)


def doppler_evidence(tracks: Array, rays: Array, doppler_mps: Array, groups: Array) -> tuple[Array, Array]:
    """What returns say of their tracks' velocities: information [K, 2, 2] and its pull [K, 2]."""
    count = len(tracks)
    error = np.nan_to_num(doppler_mps - (rays * tracks["state"][groups, 2:]).sum(1), nan=1e3)
    doubt = np.einsum("ni,nij,nj->n", rays, tracks["covariance"][groups, 2:, 2:], rays) + DOPPLER_SIGMA_MPS**2
    weights = (error**2 < 16 * doubt + 0.1) / DOPPLER_SIGMA_MPS**2
    weights /= np.maximum(np.bincount(groups, weights > 0, count) / MOST_DOPPLERS, 1)[groups]
    return sums(weights[:, None, None] * rays[:, :, None] * rays[:, None], groups, count), sums(
        (weights * error)[:, None] * rays, groups, count
    )


def correct(
    tracks: Array, rows: Array, places: Array, noise: Array, doppler: tuple[Array, Array] | None = None
) -> None:
    """Update some tracks with a place each, in information form."""
    information, pull = np.zeros((len(rows), 4, 4)), np.zeros((len(rows), 4))
    information[:, :2, :2] = np.linalg.inv(noise)
    pull[:, :2] = (information[:, :2, :2] @ (places - tracks["state"][rows, :2])[..., None])[..., 0]
    if doppler is not None:
        information[:, 2:, 2:], pull[:, 2:] = doppler
    covariance = np.linalg.inv(np.linalg.inv(tracks["covariance"][rows]) + information)
    tracks["covariance"][rows] = (covariance + covariance.transpose(0, 2, 1)) / 2
    tracks["state"][rows] += (covariance @ pull[..., None])[..., 0]


def restart(tracks: Array, rows: Array, places: Array, speed_sigma_mps: float) -> None:
    """Forget where some tracks were."""
    tracks["state"][rows] = np.pad(places, ((0, 0), (0, 2)))
    tracks["covariance"][rows], tracks["placed"][rows] = (
        np.diag(np.repeat([1e6, speed_sigma_mps**2], 2)),
        True,
    )
