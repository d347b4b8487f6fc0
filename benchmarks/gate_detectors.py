"""Three small detectors that share no code. `gate.py` breaks each of them by editing this text."""

import numpy as np

import tracetruth


@tracetruth.detector(name="slow-ranks", kinds=["imbalance"], inputs=["profile"])
def slow_ranks(profile, excess=0.08, least_share=0.005):
    """Ranks whose total time in a region is above the median rank's."""
    runtime_s, found = profile.metric("time").sum(axis=0).max(), []
    for name, seconds in zip(profile.region_names, profile.by_region("time"), strict=True):
        active = np.flatnonzero(seconds > 0)
        if profile.region(name).paradigm != "user" or len(active) < 2:
            continue
        usual_s = np.median(seconds[active])
        slow = [profile.locations[index] for index in active if seconds[index] > (1 + excess) * usual_s]
        cost_s = float(seconds[active].max() - seconds[active].mean())
        if slow and cost_s > least_share * runtime_s:
            ranks, threads = sorted({place.rank for place in slow}), sorted({place.thread for place in slow})
            found.append({"kind": "imbalance", "region": name, "ranks": ranks, "threads": threads, "impact_s": cost_s})
    return sorted(found, key=lambda finding: -finding["impact_s"])


@tracetruth.detector(name="stalls", kinds=["delay"], inputs=["series"])
def stalls(series, least_z=8.0, least_share=0.006):
    """Iterations far above their rank's median, by a robust z-score."""
    times = series.values["time"]
    runtime_s, found = times.sum(axis=(0, 2)).max(), []
    for region, time in zip(series.regions, times, strict=True):
        if region in series.runtime_regions:
            continue
        excess_s = time - np.median(time, axis=1, keepdims=True)
        sigma_s = 1.4826 * np.median(np.abs(excess_s)) + 1e-9
        rows, steps = np.nonzero((excess_s > least_z * sigma_s) & (excess_s > least_share * runtime_s))
        if 0 < len(set(steps)) <= time.shape[1] // 4:
            finding = {"kind": "delay", "region": region, "ranks": sorted({series.locations[row].rank for row in rows})}
            finding["iterations"] = [int(steps.min()), int(steps.max())]
            finding["impact_s"] = float(excess_s.max(axis=0)[np.unique(steps)].sum())
            finding["confidence"] = float(1 - least_z * sigma_s / excess_s.max() / 2)
            found.append(finding)
    return sorted(found, key=lambda finding: -finding["impact_s"])


@tracetruth.detector(name="steps", kinds=["degradation"], inputs=["series"])
def steps(series, least_t=7.0, least_rise=0.1, margin=3):
    """The split of each rank's series with the largest t-statistic."""
    found = []
    for region, time in zip(series.regions, series.values["time"], strict=True):
        count = time.shape[1]
        if region in series.runtime_regions or count < 2 * margin + 2:
            continue
        splits = np.arange(margin, count - margin + 1)
        sums = np.cumsum(time, axis=1)
        before, after = sums[:, splits - 1] / splits, (sums[:, -1:] - sums[:, splits - 1]) / (count - splits)
        noise = np.median(np.abs(np.diff(time, axis=1)), axis=1, keepdims=True) / 0.954 + 1e-9
        t = (after - before) / noise / np.sqrt(1 / splits + 1 / (count - splits))
        best = int(t.max(axis=0).argmax())
        rise = (after - before)[:, best]
        rising = np.flatnonzero((t[:, best] > least_t) & (rise > least_rise * before[:, best]))
        if len(rising):
            onset, ranks = int(splits[best]), sorted({series.locations[row].rank for row in rising})
            place = {"region": region, "ranks": ranks, "iterations": [onset, count - 1]}
            found.append({"kind": "degradation", **place, "impact_s": float(rise[rising].max() * (count - onset))})
    return sorted(found, key=lambda finding: -finding["impact_s"])
