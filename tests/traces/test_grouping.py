import numpy as np
import pytest

from tracetruth.data.grouping import quantile_by


@pytest.mark.parametrize("unit", [1, 0.25])
def test_each_row_gets_the_lower_median_of_its_group(unit):
    group, values = np.array([1, 0, 1, 0, 1]), np.array([9, 4, 1, 2, 3]) * unit
    assert (quantile_by(group, values, 0.5) / unit).tolist() == [3, 2, 3, 2, 3]
