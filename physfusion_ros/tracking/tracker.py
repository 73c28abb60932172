"""One tracker for named objects and nameless obstacles. Its tracks own the network's temporal state."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from physfusion_ros.contract import Memory
from physfusion_ros.model.config import ModelConfig
from physfusion_ros.runtime.engine import no_memory
from physfusion_ros.sensing.cloud import Cloud
from physfusion_ros.sensing.geometry import Array, apply
from physfusion_ros.sensing.reckoning import Motion
from physfusion_ros.sensing.view import View
from physfusion_ros.tracking import association, identity, kalman
from physfusion_ros.tracking.sightings import Sightings
from physfusion_ros.tracking.surfaces import Surfaces, clusters, is_moving
from physfusion_ros.tracking.table import UNKNOWN, blank, classes_of, rows_of

TRACKED_SCORE = 0.1  # fainter sightings are not followed
NAMING_SCORE = 0.3  # fainter ones take no returns, and name no obstacle
UNAIDED_S = 1.5  # how long memory may uphold what no single frame shows
SCORE_LAG_S = 0.2  # the time constant of a track's score
CONFIRMING_SCANS = 3
MOST_TRACKS = 400
FIXED_CLASSES, CREW_CLASS = ("pier", "buoy"), "sailor"
SEEN_SPEED_MPS, HEARD_SPEED_MPS = 0.7, 3.0  # the doubt in a new track's velocity
AGILITY, FIXED_AGILITY = 0.05, 0.001  # m^2/s^3


class Tracker:
    """Call `predict`, then `see` and `hear` for what the frame has, then `prune`."""

    def __init__(self, class_names: Sequence[str], config: ModelConfig, ids: Iterator[int]) -> None:
        self._config, self._ids = config, ids
        self._is_fixed = np.append(np.isin(class_names, FIXED_CLASSES), False)
        self._is_crew = np.append(np.array(class_names) == CREW_CLASS, False)
        self.tracks = blank(0, len(class_names), config.queries.channels)
        self.surfaces = Surfaces()
        self.view: View | None = None
        self._slot_ids = np.zeros(0, np.int64)

    @property
    def _motion(self) -> Motion:
        assert self.view is not None
        return self.view.motion

    def predict(self, view: View) -> None:
        """Move everything to the time and pose of a new frame."""
        before, self.view, tracks = self.view, view, self.tracks
        if before is None:
            return
        elapsed_s = view.motion.ego.stamp_s - before.motion.ego.stamp_s
        if view.motion.over_ground != before.motion.over_ground:  # speeds change their meaning
            tracks["state"][:, 2:] += view.motion.velocity_mps - before.motion.velocity_mps
        steady = view.motion.over_ground and view.motion.has_attitude
        kalman.predict(
            tracks,
            elapsed_s,
            np.where(self._is_fixed[classes_of(tracks)], FIXED_AGILITY, AGILITY) + (0 if steady else 1.0),
        )
        self.surfaces.carry(tracks, elapsed_s)
        middle, half = (
            (tracks["box"][:, :2] + tracks["box"][:, 2:]) / 2,
            (tracks["box"][:, 2:] - tracks["box"][:, :2]) / 2 * view.size / before.size,
        )
        middle = view.follow(middle, before) + tracks["box_rate"] * elapsed_s
        tracks["box"] = np.hstack([middle - half, middle + half])

    def memory(self, ego_cue: Array) -> Memory[Array]:
        """The state of the best tracks, for the network."""
        assert self.view is not None
        now_s, memory = self._motion.ego.stamp_s, no_memory(self._config)
        kept = self.tracks[now_s - self.tracks["evident_s"] < UNAIDED_S]
        kept = kept[np.argsort(-kept["score"], kind="stable")[: len(memory.memory_valid)]]
        used, self._slot_ids = slice(len(kept)), kept["id"]
        memory.memory_boxes[used], memory.memory_hidden[used] = (
            self.view.warp.forward(kept["box"]),
            kept["hidden"],
        )
        memory.memory_elapsed_s[used], memory.memory_valid[used], memory.ego_cue[:] = (
            now_s - kept["seen_s"],
            1,
            ego_cue,
        )
        return memory

    def _born(self, count: int) -> Array:
        rows = blank(count, *(self.tracks[name].shape[1] for name in ("votes", "hidden")))
        rows["id"] = [next(self._ids) for _ in range(count)]
        self.tracks = np.concatenate([self.tracks, rows])
        return np.arange(len(self.tracks) - count, len(self.tracks))

    def _on_surfaces(self, cloud: Cloud) -> Array:
        xy, rays = (
            apply(self._motion.fixed_from_level, cloud.xyz)[:, :2],
            cloud.rays @ self._motion.fixed_from_level[:2, :3].T,
        )
        return self.surfaces.nearest(xy, rays, cloud.doppler_mps, np.hypot(*cloud.xyz[:, :2].T), self.tracks)

    def see(self, sightings: Sightings, cloud: Cloud, threshold: float) -> Array:
        """Take in a frame's sightings. Returns the id of each; one too faint to follow keeps none."""
        assert self.view is not None
        now_s, followed = self._motion.ego.stamp_s, sightings.scores >= TRACKED_SCORE
        linked = rows_of(
            self.tracks,
            np.append(self._slot_ids, np.full(self._config.queries.count + 1, -2))[sightings.slots],
        )
        rows = association.by_image(
            sightings, linked, self.tracks, now_s, self.view.size[0], NAMING_SCORE, self._is_crew
        )
        rows[~followed] = -1
        craft = association.crew_of(sightings, self._is_crew, ~self._is_crew & ~self._is_fixed)
        craft[~followed[craft]] = -1
        claimed = np.flatnonzero(sightings.owners >= 0)[:: 1 + len(cloud) // 2048]
        beneath = association.by_returns(
            sightings.owners[claimed], self._on_surfaces(cloud[claimed]), len(sightings), len(self.tracks)
        )
        # The radar may have been following it already, and is not fooled when two boxes cross.
        named = classes_of(self.tracks)
        for index in np.flatnonzero(followed & (beneath >= 0) & (craft < 0)):
            row, other, kind = rows[index], beneath[index], sightings.classes[index]
            young = row < 0 or not self.tracks["confirmed"][row] or not self.tracks["scans"][row]
            if (
                (young or named[row] != kind == named[other])
                and named[other] in (kind, UNKNOWN)
                and other not in rows
            ):
                rows[index] = other
        new = followed & (rows < 0)
        rows[new] = self._born(int(new.sum()))
        ids = np.array([self.tracks["id"][row] if row >= 0 else next(self._ids) for row in rows], np.int64)
        self._update_in_image(rows[followed], sightings, followed, threshold)
        self.tracks["aboard"][rows[followed]] = np.where(craft >= 0, ids[craft], 0)[followed]

        # Without the radar, the waterline has to do. Its errors last, so each frame counts for little.
        tracks, guessed = (
            self.tracks,
            (sightings.scores >= NAMING_SCORE) & ~sightings.heard & np.isfinite(sightings.range_sigma_m),
        )
        guessed[guessed] = now_s - tracks["heard_s"][rows[guessed]] > 1.0
        if guessed.any():
            places = apply(self._motion.fixed_from_level, sightings.positions[guessed])[:, :2]
            noise = kalman.polar_noise(
                places - self.view.fixed_from_camera[:2, 3], sightings.range_sigma_m[guessed], 0.015
            )
            unplaced = ~tracks["placed"][rows[guessed]]
            kalman.restart(tracks, rows[guessed][unplaced], places[unplaced], SEEN_SPEED_MPS)
            kalman.correct(
                tracks,
                rows[guessed],
                places,
                noise
                * np.clip(2 / np.maximum(now_s - tracks["placed_s"][rows[guessed]], 0.02), 1, None)[
                    :, None, None
                ],
            )
            tracks["placed_s"][rows[guessed]] = now_s
        return ids

    def _update_in_image(self, rows: Array, sightings: Sightings, chosen: Array, threshold: float) -> None:
        tracks, now_s, boxes, scores = (
            self.tracks,
            self._motion.ego.stamp_s,
            sightings.boxes[chosen],
            sightings.scores[chosen],
        )
        elapsed_s = (now_s - tracks["seen_s"][rows])[:, None]
        error = boxes - tracks["box"][rows]
        tracks["box_rate"][rows] += (error[:, :2] + error[:, 2:]) / 2 / (elapsed_s + 0.25)
        tracks["box"][rows] = boxes - error * 0.3 * np.exp(-elapsed_s * 5)
        fresh = 1 - np.exp(-elapsed_s[:, 0] / SCORE_LAG_S) * (elapsed_s[:, 0] > 0)  # stamps may stand still
        tracks["score"][rows] += fresh * (scores - tracks["score"][rows])
        tracks["votes"][rows] *= 0.95
        tracks["votes"][rows, sightings.classes[chosen]] += scores
        tracks["hidden"][rows], tracks["seen_s"][rows] = sightings.hidden[chosen], now_s
        tracks["evident_s"][rows[sightings.frame_scores[chosen] >= TRACKED_SCORE]] = now_s
        tracks["sightings"][rows] += scores >= threshold
        tracks["confirmed"][rows] |= (scores >= threshold) & (
            sightings.heard[chosen] | (tracks["sightings"][rows] >= 3)
        )

    def steadied(self, sightings: Sightings, ids: Array) -> Sightings:
        """The sightings that `see` gave these ids, each with its track's score if it has a track."""
        rows = rows_of(self.tracks, ids)
        scores = np.where(rows >= 0, np.append(self.tracks["score"], 0)[rows], sightings.scores)
        return replace(sightings, scores=scores)

    def hear(self, scan: Cloud, claimed_by: Array, solid: Array) -> None:
        """Take in a scan's solid or claimed returns. `claimed_by` holds a sighting's id, or 0."""
        if not len(scan):
            return
        motion = self._motion
        xyz, rays = apply(motion.fixed_from_level, scan.xyz), scan.rays @ motion.fixed_from_level[:2, :3].T
        claims = rows_of(self.tracks, claimed_by)
        aboard = rows_of(self.tracks, np.append(self.tracks["aboard"], 0)[claims])
        claims, rows, sensor = (
            np.where(aboard >= 0, aboard, claims),
            self._on_surfaces(scan),
            motion.fixed_from_level[:2, 3],
        )
        claims = identity.undisputed(self.tracks, self.surfaces, claims, rows, xyz[:, :2], sensor)
        identity.absorb(self.tracks, self.surfaces, claims, rows)
        # What the camera sees at rest ends where its claims end, or it would grow into the quay beside it.
        bounded = np.isin(rows, claims[claims >= 0]) & ~np.append(is_moving(self.tracks), False)[rows]
        rows = np.where(claims >= 0, claims, np.where(solid & ~bounded, rows, -1))
        loose = solid & (rows < 0) & ~bounded
        if loose.any() and len(self.tracks) < MOST_TRACKS:
            groups = clusters(xyz[loose, :2], scan.doppler_mps[loose], np.hypot(*scan.xyz[loose, :2].T))
            rows[loose] = self._born(groups.max() + 1)[groups]
        tracks, owned = self.tracks, rows >= 0
        heard, groups = np.unique(rows[owned], return_inverse=True)
        places, noise = kalman.middles(xyz[owned, :2], groups, len(heard), sensor)
        unheard = tracks["scans"][heard] == 0
        kalman.restart(tracks, heard[unheard], places[unheard], HEARD_SPEED_MPS)
        kalman.correct(
            tracks,
            heard,
            places,
            noise,
            kalman.doppler_evidence(tracks[heard], rays[owned], scan.doppler_mps[owned], groups),
        )
        tracks["scans"][heard] += 1
        tracks["heard_s"][heard] = tracks["placed_s"][heard] = motion.ego.stamp_s
        tracks["confirmed"][heard] |= tracks["scans"][heard] >= CONFIRMING_SCANS
        self.surfaces.add(xyz, np.append(tracks["id"], 0)[rows], scan.doppler_mps, motion.ego.stamp_s)
        identity.merge_twins(tracks, self.surfaces, motion.ego.stamp_s, sensor)

    def prune(self, coast_s: float) -> None:
        """End the tracks that nothing has measured for too long."""
        tracks, now_s = self.tracks, self._motion.ego.stamp_s
        idle_s = now_s - np.maximum(tracks["seen_s"], tracks["heard_s"])
        self.tracks = tracks[idle_s <= np.where(tracks["confirmed"], coast_s, min(coast_s, 0.7))]
        lost = now_s - self.tracks["placed_s"] > coast_s
        self.tracks["placed"][lost], self.tracks["scans"][lost] = False, 0
