import pytest

from pybas import datasets


@pytest.mark.parametrize(
    ("load", "shape", "response", "total"),
    [
        (datasets.usair, (41, 7), "SO2", 1232),
        (datasets.hald, (13, 5), "Y", 1240.5),
        (datasets.uscrime, (47, 16), "y", 42539),
        (datasets.pima, (200, 8), "glu", 24794),
        (datasets.toothgrowth, (60, 3), "len", 1128.8),
        (datasets.stackloss, (21, 4), "stack.loss", 368),
    ],
)
def test_each_table_is_complete(load, shape, response, total):
    frame = load()
    assert frame.shape == shape
    assert frame.notna().all().all()
    assert frame[response].sum() == pytest.approx(total)


def test_usair_is_in_the_order_of_the_states():
    frame = datasets.usair(by_city=True)
    assert list(frame) == ["SO2", "temp", "mfgfirms", "popn", "wind", "precip", "raindays"]
    assert list(frame.index[[0, 10, 40]]) == ["Phoenix", "Chicago", "Milwaukee"]


def test_pima_has_the_training_and_test_rows_of_mass():
    cases = {part: datasets.pima(part)["type"].eq("Yes").sum() for part in ("train", "test", "all")}
    assert cases == {"train": 68, "test": 109, "all": 177}
    with pytest.raises(ValueError, match="part must be one of"):
        datasets.pima("validation")


def test_changing_a_frame_does_not_change_the_next():
    frame = datasets.hald()
    frame.loc[0, "Y"] = 0
    assert datasets.hald().loc[0, "Y"] == 78.5
