import io
import subprocess
import sys

import numpy as np
import pytest
from matplotlib.colors import to_hex
from matplotlib.text import Text
from report_helpers import stalled_run
from trace_helpers import Sketch

import tracetruth
from tracetruth import InputError, plots
from tracetruth.data.causal_graph import CausalGraph, Edge
from tracetruth.data.definitions import Location
from tracetruth.data.measurements import Measurements
from tracetruth.report import colours


def texts(figure):
    figure.savefig(io.BytesIO(), format="png", dpi=20)
    return [text.get_text().strip() for text in figure.findobj(Text)]


def colour_of_rank_1(figure, at_ms):
    (image,) = figure.axes[0].images
    left, right = image.get_extent()[:2]
    pixels = image.get_array()
    return to_hex(pixels[-1, int((at_ms - left) / (right - left) * pixels.shape[1])])


def test_a_plain_timeline_marks_neither_waits_nor_the_path():
    marked, plain = plots.timeline(stalled_run()), plots.timeline(stalled_run(), waits=False, critical_path=False)
    assert colour_of_rank_1(marked, 70) == colours.WAITING
    assert colour_of_rank_1(plain, 70) == colours.GROUPS[colours.MPI]
    assert {"waiting", "critical path"} <= set(texts(marked))
    assert not {"waiting", "critical path"} & set(texts(plain))
    assert not plain.axes[0].lines


def test_a_timeline_zooms_to_iterations_and_ranks():
    axes = plots.timeline(stalled_run(), iterations=(4, 4), ranks=[1], messages=True).axes[0]
    assert axes.get_xlim() == pytest.approx((44, 95))
    assert [label.get_text() for label in axes.get_yticklabels()] == ["rank 1"]


def test_the_heat_map_holds_each_ranks_milliseconds():
    cells = plots.heat_map(stalled_run(), region="solve").axes[0].images[0].get_array()
    assert np.allclose(cells, [[10, 10, 10, 10, 50, 10, 10, 10], [10] * 8])


def test_among_many_ranks_the_heat_map_closes_in_on_a_findings():
    locations = tuple(map(Location, range(1000)))
    phases = tracetruth.PhaseProfile(("solve",), locations, {"time": np.ones((1, 1000, 4))})
    axes = plots.heat_map(phases, region="solve", mark=tracetruth.Finding(ranks=[500])).axes[0]
    assert axes.images[0].get_array().shape == (33, 4)
    assert [each.get_text() for each in axes.get_yticklabels() if each.get_fontweight() == "bold"] == ["rank 500"]


def test_the_scalogram_of_a_stall_is_bright_on_both_sides_of_it():
    cells = plots.scalogram(stalled_run(), region="solve").axes[1].images[0].get_array()
    assert np.allclose(cells[0] * np.sqrt(2), [0, 0, 0, 0, 40, 40, 0, 0])


def test_senders_are_the_rows_of_the_communication_matrix():
    for metric, total in (("bytes", 800), ("messages", 8)):
        cells = plots.communication_matrix(stalled_run(), metric=metric).axes[0].images[0].get_array()
        assert cells.tolist() == [[None, total], [None, None]]


def test_a_plain_task_graph_does_not_mark_the_chain():
    trace = tracetruth.simulate("chain-late-start").data
    assert "longest chain, 40 ms" in texts(plots.task_graph(trace))
    assert not any("chain" in text for text in texts(plots.task_graph(trace, critical_path=False)))


def test_scaling_curves_predict_at_the_target_and_plain_ones_have_only_points():
    sweep = Measurements.from_records(["p"], [("a$_$", "time", (p,), [3.0 * p]) for p in (2, 4, 8, 16, 32)])
    figure = plots.scaling_curves(sweep, at={"p": 100})
    assert figure.axes[0].lines[-1].get_xydata()[-1] == pytest.approx([100, 300], rel=1e-3)
    assert "prediction" in texts(figure)
    assert len(plots.scaling_curves(sweep, models=False).axes[0].lines) == 1


def test_a_long_formula_is_wrapped_and_not_cut():
    name = "cells_in_each_direction_of_a_local_grid"
    sweep = Measurements.from_records([name], [("a", "time", (n,), [7.0 + 3 * n * n]) for n in (2, 4, 8, 16, 32)])
    assert plots.scaling_curves(sweep).axes[0].get_title() == f"a\n7 + 3 *\n{name}^(2)"


@pytest.mark.parametrize("draw", [plots.timeline, plots.heat_map, plots.scalogram, plots.call_tree, plots.breakdown])
def test_dollars_are_not_a_formula(draw):
    # As a formula this does not parse, so drawing it would raise.
    name = r"_a$\frac$"
    figure = (
        draw(stalled_run(name), region=name) if draw in (plots.heat_map, plots.scalogram) else draw(stalled_run(name))
    )
    assert any(name in text.replace(r"\$", "$") for text in texts(figure))


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda trace: plots.timeline(trace, ranks=[9]), "Its last is 1"),
        (lambda trace: plots.timeline(trace, iterations=(20, 30)), "iterations 0 to 7"),
        (lambda trace: plots.timeline(trace, seconds=(2, 1)), "a later end"),
        (lambda trace: plots.timeline(tracetruth.profile(trace)), "needs a trace"),
        (lambda trace: plots.heat_map(trace, region="slove"), "solve"),
        (lambda trace: plots.call_tree(trace, metric="joy"), "visits"),
        (lambda trace: plots.timeline(Sketch().trace()), "has none"),
        (plots.task_graph, "no OpenMP"),
        (plots.scaling_curves, "sweep"),
    ],
)
def test_what_cannot_be_drawn_is_named(draw, message):
    with pytest.raises(InputError, match=message):
        draw(stalled_run())


def test_a_run_without_messages_has_no_matrix():
    run = Sketch()
    run[0].region("solve", 0, 1)
    with pytest.raises(InputError, match="no point-to-point"):
        plots.communication_matrix(run.trace())


def test_the_figures_leave_pyplot_alone_and_show_in_notebooks():
    code = "import sys, tracetruth.plots; sys.exit('matplotlib.pyplot' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
    assert plots.communication_matrix(stalled_run())._repr_png_().startswith(b"\x89PNG")
    assert plots.causal_graph(CausalGraph(("a", "b"), (Edge("a", "b"),)))._repr_png_().startswith(b"\x89PNG")
