"""A whole detector. Try it: tracetruth bench smoke --detector examples/detectors/slowest_rank.py:detect --out out"""

import tracetruth

SLOWER = 1.1


@tracetruth.detector(kinds=["imbalance"], inputs=["profile"], fields=["kind", "region", "ranks"])
def detect(profile):
    """Regions in which some ranks take a tenth longer than the median rank."""
    times = profile.to_frame().query("metric == 'time' and thread == 0")
    times = times.assign(region=times.callpath.str.split("/").str[-1])
    runtime_s = times.groupby("rank").value.sum().max()
    for region, rows in times.groupby("region"):
        by_rank = rows.groupby("rank").value.sum()
        slow = by_rank[by_rank > SLOWER * by_rank.median()]
        if profile.region(region).paradigm == "user" and slow.max() - by_rank.mean() > 0.01 * runtime_s:
            yield {"kind": "imbalance", "region": region, "ranks": slow.index.tolist()}
