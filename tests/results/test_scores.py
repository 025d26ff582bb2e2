import pytest

import pybas


def test_classes_may_be_coded_1_and_2():
    probabilities = [0.1, 0.9, 0.6, 0.4, 0.2]
    assert pybas.cv_summary_bas(probabilities, [1, 2, 1, 2, 1], "miss-class") == 0.4
    assert pybas.cv_summary_bas(probabilities, [1, 2, 2, 1, 1], "miss-class") == 0


def test_predictions_coded_1_and_2_are_not_all_taken_for_the_second_class():
    with pytest.raises(ValueError, match="probability of class 2"):
        pybas.cv_summary_bas([1, 2, 1], [1, 2, 1], "miss-class")
