"""A robust z-score detector. Its parameters break it in ways that the gate must notice."""

import numpy as np

import tracetruth


@tracetruth.detector(name="robust_z", kinds=["imbalance"], inputs=["trace"])
def detect(trace, least_excess=0.05, unit=1):
    profile = tracetruth.phase_profile(trace)
    times, found = profile.values["time"], []
    least_s = 0.012 * times.sum(axis=(0, 2)).max()
    for region, time in zip(profile.regions, times, strict=True):
        active = np.flatnonzero(time.sum(1) > 0)
        if region in profile.runtime_regions or len(active) < 2:
            continue
        time, ranks = time[active], np.array([profile.locations[index].rank for index in active])
        usual = np.median(time, axis=1)
        noise = 1.4826 * np.median(np.abs(time - usual[:, None])) / np.sqrt(time.shape[1])
        slow = usual - np.median(usual) > max(6 * noise, least_excess * np.median(usual))
        cost_s = float(usual.max() - usual.mean()) * time.shape[1]
        if slow.any() and cost_s > least_s:
            found.append(
                {
                    "kind": "imbalance",
                    "region": region,
                    "ranks": sorted(set(ranks[slow].tolist())),
                    "impact_s": cost_s * unit,
                }
            )
    return found
