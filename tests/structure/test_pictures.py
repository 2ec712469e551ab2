import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure
from support.ratio_models import G1, G2, G3

import symbayes as sb


def test_the_chordless_cycle_is_highlighted():
    ax = Figure().subplots()
    sb.structure(G2).plot(witness="decomposable", ax=ax)
    colours = {text.get_text(): text.get_bbox_patch().get_facecolor() for text in ax.texts}
    assert {name for name, colour in colours.items() if colour == colours["1"]} == set("12346")
    assert sum(line.get_linewidth() > 2 for line in ax.lines) == 5
    assert "has no chord" in ax.get_xlabel()


def test_all_pictures_are_drawn_and_labels_stay_text():
    figure = sb.structure({"a": {r"$\oops$": 1, "b": 1}, "c": {"b": 1, "d": 1}}).plot()
    figure.canvas.draw()
    assert [ax.get_title() for ax in figure.axes] == ["G(Z)", "clique tree", "contraction"]
    pyplot.close(figure)


def test_a_picture_that_does_not_exist_is_refused():
    with pytest.raises(sb.InputError, match="no clique tree: the cycle"):
        sb.structure(G1).plot("clique_tree")
    with pytest.raises(sb.InputError, match="did you mean 'contraction'"):
        sb.structure(G3).plot("contracton")
