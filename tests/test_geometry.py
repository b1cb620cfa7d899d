import numpy as np
import pandas as pd

from trackfpga.detectors.panda import geometry as panda


def test_every_tube_agrees_with_the_reference(panda_data):
    reference = pd.read_csv(panda_data / "wires.csv")
    pd.testing.assert_frame_equal(panda.tubes(), reference, rtol=0, atol=2e-6)


def test_the_outer_double_layers_of_each_station_are_vertical():
    assert panda.LAYERS == 48
    assert len(panda.VERTICAL_LAYERS) == 24
    assert panda.VERTICAL_LAYERS[:6].tolist() == [1, 2, 7, 8, 9, 10]


def test_each_tube_is_found_at_its_own_centre():
    tubes = panda.tubes()
    layer_id = tubes.layer_id.to_numpy()
    column = np.rint(panda.column_at(layer_id, tubes.x_at_y0.to_numpy())).astype(int)
    assert panda.tube_at(layer_id, column, tubes.y.to_numpy()).tolist() == list(range(1, 12_225))


def test_there_is_no_tube_in_the_beam_hole_or_beyond_the_edges():
    column, y = np.array([65, -1, 132, 10]), np.array([9.0, 0, 0, 33])
    assert panda.tube_at(np.ones(4, dtype=int), column, y).tolist() == [0, 0, 0, 0]
