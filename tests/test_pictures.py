"""The numbers in each picture, against SciPy and closed forms; and the figure that is made of them."""

import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import combinations

import numpy as np
import pytest
from matplotlib.text import Text
from scipy import stats
from support import assert_close

import derive
from derive.api import plotting
from derive.api.phrasing import ask
from derive.api.pictures.choosing import picture_of
from derive.api.plotting import plot, write_plot
from derive.core.picture import Arrows, Axis, Contours, Histogram, Panel, Picture, Rule, Series
from derive.render.plots.figure import figure_of

WEDGE = '--given "(X, Y) ~ f(x, y) = 8 x y, 0 < x < y < 1"'
COIN = '--given "X ~ Binomial(10, p)" --given "p ~ Beta(2, 3)" --data 7'


def picture(question, **values):
    return picture_of(ask(question), 0, values)


def marks(panel, kind, label=""):
    own = (mark for mark in panel.marks if (type(mark) is kind or getattr(mark, "kind", None) == kind))
    return [mark for mark in own if mark.label.startswith(label)]


def mark(panel, kind, label=""):
    return marks(panel, kind, label)[0]


def assert_drawn_from(panel, law):
    """Each bar is within five standard errors of the law's mass there."""
    (bars,) = marks(panel, Histogram, "")[:1] or marks(panel, "bars")[:1]
    count = int(bars.label.split()[0].replace(",", ""))
    is_binned = isinstance(bars, Histogram)
    shares = bars.heights * np.diff(bars.edges) if is_binned else bars.y
    masses = np.diff(law.cdf(bars.edges)) if is_binned else law.pmf(bars.x)
    assert masses.sum() > 0.9
    assert np.all(np.abs(shares - masses) < 5 * np.sqrt(masses / count) + 3 / count)


def assert_density(panel, law, label=""):
    (curve,) = (marks(panel, "curve", label) or marks(panel, "stems", label))[:1]
    assert_close(curve.y, (law.pdf if hasattr(law, "pdf") else law.pmf)(curve.x), 1e-6, 1e-9)


def assert_ellipses(ring, mean, covariance):
    offsets = np.array([ring.x, ring.y]).T[np.isfinite(ring.x)] - mean
    distances = np.sqrt(np.sum(offsets @ np.linalg.inv(covariance) * offsets, axis=1))
    assert set(distances.round(6)) == {1, 2, 3}


@pytest.mark.parametrize(
    ("question", "values", "law"),
    [
        ('mean "Gamma(alpha, beta)"', {"alpha": 3, "beta": "1/2"}, stats.gamma(3, scale=2)),
        ('variance "Poisson(lambda)"', {"lambda_": 4}, stats.poisson(4)),
        ('mean "Poisson(1000)"', {}, stats.poisson(1000)),
        ('mean "Cauchy(1, 2)"', {}, stats.cauchy(1, 2)),
        ('density "Beta(1/2, 1/2)"', {}, stats.beta(0.5, 0.5)),
        ('entropy "f(x) = c x^2 (1 - x), 0 < x < 1"', {}, stats.beta(3, 2)),
        ('density Y --given "X ~ Normal(0, 1)" --given "Y = X^2"', {}, stats.chi2(1)),
        (f'density "X | Y = 1/2" {WEDGE}', {}, stats.beta(2, 1, scale=0.5)),
        ('density "Y | X = x" --given "(X, Y) ~ f(x, y) = e^{-y}, 0 < x < y"', {"x": 2}, stats.expon(2)),
        ('density "L | X = 3" --given "X | L ~ Poisson(L)" --given "L ~ Gamma(2, 1)"', {}, stats.gamma(5, scale=0.5)),
        ('density X --given "X | L ~ Poisson(L)" --given "L ~ Gamma(2, 1)"', {}, stats.nbinom(2, 0.5)),
        (r'density "\max_i X_i" --given "X_1, ..., X_n ~ Uniform(0, 1)"', {"n": 4}, stats.beta(4, 1)),
        ('density "X_1 | X_2 = 3" --given "X ~ MVN([0, 1], [[2, 1], [1, 2]])"', {}, stats.norm(1, 1.5**0.5)),
    ],
)
def test_a_density_lies_over_its_draws(question, values, law):
    (panel,) = picture(question, **values).panels
    assert_density(panel, law)
    assert_drawn_from(panel, law)
    assert np.ptp(panel.x.window) < 15 * (law.ppf(0.75) - law.ppf(0.25))


@pytest.mark.parametrize(
    ("subject", "given", "law"),
    [
        ("X | Y = 1", ["(X, Y) ~ {(0, 0): 1/8, (0, 1): 3/8, (1, 0): 1/3, (1, 1): 1/6}"], stats.bernoulli(4 / 13)),
        ("X | X + Y = 6", ["X ~ Poisson(2)", "Y ~ Poisson(3)", "X, Y independent"], stats.binom(6, 0.4)),
        ("X", ["X | N ~ Binomial(N, 1/2)", "N ~ Binomial(8, 1/2)"], stats.binom(8, 0.25)),
        ("Y", ["Y | L ~ f(y) = e^{L - y}, y > L", "L ~ Exponential(1)"], stats.gamma(2)),
    ],
)
def test_draws_follow_their_parents_and_conditions(subject, given, law):
    assert_drawn_from(picture_of(derive.mean(subject, given=given)).panels[0], law)


def test_the_draws_of_a_derived_law_would_show_a_wrong_answer():
    right = derive.density("Y", given=["X ~ Exponential(1)", "Y = 2 X"])
    wrong = derive.density("Y", given=["X ~ Exponential(1)", "Y = 3 X"])
    object.__setattr__(wrong.solution, "premises", right.solution.premises)
    (panel,) = picture_of(wrong).panels
    assert_density(panel, stats.expon(scale=3))
    assert_drawn_from(panel, stats.expon(scale=2))


@pytest.mark.parametrize(
    ("question", "wanted"),
    [
        ('mean "Gamma(3, 2)"', [1.5]),
        ('mode "Gamma(3, 2)"', [1]),
        ('quantile "Normal(100, sd=15)" --level 0.975', [stats.norm(100, 15).ppf(0.975)]),
        ('variance "Uniform(0, 6)"', [3, 3 - 3**0.5, 3 + 3**0.5]),
        ('mean "X^2" --given "X ~ Poisson(3)"', [12]),
        ('probability "|X| > 2" --given "X ~ Normal(0, 1)"', [-2, 2]),
        ('mean "Cauchy(0, 1)"', []),
        (r'bias "\max_i X_i" --of t --given "X_1, ..., X_3 ~ U(0, t)"', [1.5, 1.5 - 0.15**0.5, 1.5 + 0.15**0.5, 2]),
    ],
)
def test_what_was_asked_is_marked(question, wanted):
    assert_close([at for rule in marks(picture(question).panels[-1], Rule) for at in rule.at], wanted)


def test_an_event_is_shaded():
    area = mark(picture('probability "8 < X < 13" --given "X ~ Normal(10, 4)"').panels[0], "area")
    assert_close(np.trapezoid(np.nan_to_num(area.y), area.x), np.diff(stats.norm(10, 2).cdf([8, 13]))[0], 1e-3)
    (panel,) = picture('probability "X > 5 | X > 2" --given "X ~ Geometric(0.4)"').panels
    assert [mark(panel, "stems", label).x.min() for label in ("given", "P(")] == [3, 6]
    (panel,) = picture(
        'probability "X < Y" --given "X ~ Exp(1)" --given "Y ~ Exp(2)" --given "X, Y independent"'
    ).panels
    outside, inside = ((each.x < each.y)[np.isfinite(each.y)] for each in marks(panel, "cloud"))
    assert inside.all() and not outside.any() and abs(len(inside) / 2000 - 1 / 3) < 0.05


def test_a_cdf_and_an_mgf_lie_over_their_estimates():
    drawn, derived = picture('cdf "Binomial(10, 0.3)"').panels[0].marks
    assert_close(derived.y, stats.binom(10, 0.3).cdf(derived.x))
    assert 0 < np.abs(drawn.y - derived.y).max() < 0.015
    curve, averages = picture('mgf "Gamma(2, 3)"').panels[1].marks
    assert_close(curve.y, (1 - curve.x / 3) ** -2)
    assert_close(averages.y, (1 - averages.x / 3) ** -2, 0.08)


def test_a_divergence_has_two_different_laws_and_states_their_values():
    shown = picture('kl "Normal(mu_1, sigma_1^2)" "Normal(mu_2, sigma_2^2)"', sigma_2=3)
    assert shown.notes[0] == "Drawn with μ₁ = 1, σ₁ = 2, μ₂ = −1, σ₂ = 3."
    assert_density(shown.panels[0], stats.norm(1, 2), "f")
    assert_density(shown.panels[0], stats.norm(-1, 3), "g")


def test_typical_values_meet_the_conditions_and_the_users_need_not():
    assert marks(picture('variance "Pareto(alpha, m)"').panels[0], Rule, "±")
    assert "Var(X) = ∞." in picture('variance "Pareto(alpha, m)"', alpha=1.5).notes


def test_words_label_the_axes():
    assert list(picture('entropy "{a: 1/2, b: 1/4, c: 1/4}"').panels[0].x.names.values()) == ["a", "b", "c"]
    (panel,) = picture(
        'entropy "X | Y" --given "(X, Y) ~ {(rain, late): 1/4, (dry, late): 1/8, (dry, early): 5/8}"'
    ).panels
    cells = mark(panel, "bubbles")
    masses = {
        (panel.x.names[x], panel.y.names[y]): mass for x, y, mass in zip(cells.x, cells.y, cells.sizes, strict=True)
    }
    assert masses == {("rain", "late"): 1 / 4, ("dry", "late"): 1 / 8, ("dry", "early"): 5 / 8}


def test_a_log_likelihood_and_its_maximum():
    x = np.array([1.2, 0.7, 2.9, 1.6, 0.4])
    (panel,) = picture_of(derive.mle("Exponential(lambda)", data=x)).panels
    curve, star = panel.marks
    assert_close(curve.y, stats.expon.logpdf(x[:, None], scale=1 / curve.x).sum(0))
    assert_close([*star.x, *star.y], [1 / x.mean(), curve.y.max()])
    (panel,) = picture_of(derive.likelihood("Normal(mu, sigma^2)", data=x + 1000)).panels
    rings, star = panel.marks
    assert (panel.x.label, panel.y.label) == ("μ", "σ²")
    assert_close(rings.heights, stats.norm.logpdf(x[:, None, None] + 1000, rings.x, rings.y[:, None] ** 0.5).sum(0))
    assert_close([*star.x, *star.y], [x.mean() + 1000, x.var()], 1e-4)


@pytest.mark.parametrize("verb", ["mle", "score"])
def test_data_are_simulated_at_the_stated_values(verb):
    shown = picture(f'{verb} "Normal(0, sigma^2)"', sigma2=9, n=2000)
    assert shown.notes[0] == "Drawn with σ² = 9, n = 2000." and "simulated" in shown.notes[1]
    assert mark(shown.panels[0], Rule).at == pytest.approx([9])
    (estimate,) = mark(shown.panels[0], "star").x
    assert 0 < abs(estimate - 9) < 5 * 9 * (2 / 2000) ** 0.5
    if verb == "score":
        slope = shown.panels[1].marks[0]
        assert_close(slope.y, 1000 * (estimate - slope.x) / slope.x**2, 1e-4, 1e-4)


@pytest.mark.parametrize(
    ("question", "laws"),
    [
        (f"posterior p {COIN}", (stats.beta(2, 3), stats.beta(8, 4), stats.beta(9, 6))),
        (f"map-estimate p {COIN}", (stats.beta(2, 3), stats.beta(8, 4), stats.beta(9, 6))),
        (
            'evidence p --given "X ~ Binomial(5, p)" --given "p ~ Beta(1/2, 1/2)" --data 0',
            (stats.beta(0.5, 0.5), stats.beta(1, 6), stats.beta(0.5, 5.5)),
        ),
        (
            'evidence m --given "x_1, ..., x_n ~ Normal(m, 1)" --given "m ~ Normal(0, 1)" --data "50 51"',
            (stats.norm(0, 1), stats.norm(50.5, 0.5**0.5), stats.norm(101 / 3, 3**-0.5)),
        ),
    ],
)
def test_prior_likelihood_and_posterior(question, laws):
    (panel,) = picture(question).panels
    low, high = panel.x.window
    for curve, law in zip(marks(panel, "curve"), laws, strict=True):
        assert_close(curve.y, law.pdf(curve.x), 0.01)
        assert law.cdf(high) - law.cdf(low) > 0.99


def test_a_predictive_law_lies_over_draws_from_the_model():
    panel = picture(f"predictive p {COIN}").panels[1]
    assert_density(panel, stats.betabinom(10, 9, 6))
    assert_drawn_from(panel, stats.betabinom(10, 9, 6))


def test_a_descent_over_its_function():
    over, history = picture('descend "(x - 3)^2" --start 0 --rate 0.25 --steps 6').panels
    curve, path = over.marks[:2]
    assert_close(curve.y, (curve.x - 3) ** 2)
    assert_close(path.x, 3 - 3 * 0.5 ** np.arange(7))
    assert_close([path.y, history.marks[0].y], [9 * 0.25 ** np.arange(7)] * 2)
    over, _ = picture('descend "x^2 + 10 y^2" --wrt "x, y" --start "(10, 1)" --rate 0.09 --steps 4').panels
    rings, path = over.marks[:2]
    assert_close(rings.heights, rings.x**2 + 10 * rings.y[:, None] ** 2)
    assert_close([path.x, path.y], [10 * 0.82 ** np.arange(5), (-0.8) ** np.arange(5)])


def test_a_run_that_diverges_is_drawn_while_it_can_be_seen():
    over, history = picture('descend "x^2" --start 1 --rate 1.1').panels
    path = mark(over, "path")
    assert_close(path.x, (-1.2) ** np.arange(len(path.x)))
    assert 5 < len(path.x) < 20 and history.y.is_log and history.title.startswith("diverged")


def test_a_descent_that_was_not_run_takes_the_users_arrays():
    X, y, w, losses = np.array([[1.0, 2, 0], [3, 1, 1], [0, 1, 2], [2, 2, 1]]), np.arange(4.0), np.zeros(3), []
    for _ in range(6):
        losses.append(np.sum((X @ w - y) ** 2))
        w = w - 0.02 * X.T @ (X @ w - y)
    (history,) = picture('descend "||Xw - y||^2" --wrt w', X=X, y=y, eta=0.01, steps=5).panels
    assert_close(history.marks[0].y, losses)


def test_gradients_minima_and_chords():
    graph, slope = picture('grad "x^3 - a x" --wrt x', x=2, a=1).panels
    tangent = mark(graph, "curve", "tangent")
    assert_close(tangent.y, 6 + 11 * (tangent.x - 2))
    assert_close(slope.marks[0].y, 3 * slope.marks[0].x ** 2 - 1)
    arrows = mark(picture('grad "x^T A x" --wrt x --given "x in R^d"', A=[[1, 2], [0, 3]]).panels[0], Arrows)
    wanted = np.arctan2(2 * arrows.x + 6 * arrows.y, 2 * arrows.x + 2 * arrows.y)
    assert_close(np.arctan2(arrows.up, arrows.across), wanted)
    (panel,) = picture('minimize "x^2 + y^2" --wrt "x, y" --subject-to "x + 2y = 5"').panels
    line, star = mark(panel, Contours, "constraint"), mark(panel, "star")
    assert_close(np.abs(line.heights), np.abs(line.x + 2 * line.y[:, None] - 5))
    assert_close([*star.x, *star.y], [1, 2])
    (panel,) = picture('convexity "z^3 - z"').panels
    for label, side in (("a chord above", 1), ("a chord below", -1)):
        chord = mark(panel, "path", label)
        assert_close(chord.y, np.power(chord.x, 3) - chord.x)
        assert np.sign(np.mean(chord.x)) == side


def test_a_joint_density_under_its_contours():
    (panel,) = picture(f"covariance X Y {WEDGE}").panels
    dots, rings, star = mark(panel, "cloud"), mark(panel, Contours), mark(panel, "star")
    assert np.all(dots.x < dots.y) and abs(np.cov(dots.x, dots.y)[0, 1] - 4 / 225) < 0.004
    assert_close([*star.x, *star.y], [8 / 15, 4 / 5], 0.02)
    x, y = np.meshgrid(rings.x, rings.y)
    assert_close(rings.heights, np.where((x > 0) & (x < y) & (y < 1), 8 * x * y, np.nan))
    curve = mark(picture(f'mean "X | Y" {WEDGE}').panels[0], "curve")
    assert_close(curve.y, 2 * curve.x / 3)


@pytest.mark.parametrize(
    ("question", "values", "mean", "covariance"),
    [
        ('covariance Y X --given "(X, Y) ~ MVN([0, 2], [[2, 1], [1, 3]])"', {}, [2, 0], [[3, 1], [1, 2]]),
        ('entropy "MVN(mu, Sigma)"', {"mu": "1, 2", "Sigma": "[[2, -1], [-1, 3]]"}, [1, 2], [[2, -1], [-1, 3]]),
        (
            'density "A X" --given "X ~ MVN([1, 0], [[1, 0], [0, 4]])" --given "A in R^{2 x 2}"',
            {"A": [[1, 1], [2, 0]]},
            [1, 2],
            [[5, 2], [2, 4]],
        ),
    ],
)
def test_gaussian_contours_lie_over_their_draws(question, values, mean, covariance):
    (panel,) = picture(question, **values).panels
    assert_ellipses(mark(panel, "curve"), mean, covariance)
    dots = mark(panel, "cloud")
    assert_close([dots.x.mean(), dots.y.mean()], mean, 0, 0.2)
    assert_close(np.cov(dots.x, dots.y), covariance, 0, 0.5)


def test_fits_and_posteriors_of_vectors():
    rows = np.array([[1, 2], [2, 2.5], [0, 1], [3, 5], [1, 0]])
    (panel,) = picture_of(derive.mle("MVN(mu, Sigma)", data=rows)).panels
    assert_ellipses(mark(panel, "curve", "fitted"), rows.mean(0), np.cov(rows.T, ddof=0))
    question = 'posterior p --given "X ~ Multinomial(10, p)" --given "p ~ Dirichlet(1, 2, 1, 1)" --data "3 4 2 1"'
    rings = mark(picture(question).panels[0], Contours, "posterior")
    x, y = rings.x[60], rings.y[60]
    assert_close(rings.heights[60, 60], stats.dirichlet([4, 6, 5]).pdf([x, y, 1 - x - y]))


@pytest.mark.parametrize(
    "given", [["X_1, ..., X_n ~ Exponential(1/2)"], ["X_1, ..., X_n iid", "E[X_i] = 2", "Var(X_i) = 4"]]
)
def test_sample_means_approach_the_normal(given):
    shown = picture_of(derive.variance(r"\bar{X}", given=given), 0, {"n": 20})
    for panel, n in zip(shown.panels, (1, 3, 10, 20), strict=True):
        assert panel.title.startswith(f"n = {n}")
        assert_density(panel, stats.norm(2, 2 / n**0.5))
        assert_drawn_from(panel, stats.gamma(n, scale=2 / n))


def test_no_normal_is_drawn_without_a_finite_variance():
    shown = picture(r'mean "\bar{X}" --given "X_1, ..., X_n ~ StudentT(2)"', n=5)
    assert not any(marks(panel, "curve") for panel in shown.panels) and "does not apply" in shown.notes[1]


@pytest.mark.parametrize(
    "question",
    [
        'prove "Var(2X) = 4 Var(X)" --given "X random"',
        'probability "D | T" --given "P(D) = 0.02" --given "P(T | D) = 0.95" --given "P(T | D^c) = 0.07"',
        'variance "X + Y" --given "X ~ Exp(1)" --given "Y ~ Exp(1)" --given "Cov(X, Y) = 1/2"',
        'hessian "(w^T w)^2" --wrt w_j --given "w in R^d"',
        'jacobian "softmax(z)" --wrt z',
        'stabilize "log(1 + e^z)"',
    ],
)
def test_a_question_with_no_picture_says_which_have_one(question):
    with pytest.raises(derive.CannotDerive, match="There are pictures of"):
        picture(question)


@pytest.mark.parametrize(
    ("question", "values", "message"),
    [
        ('mean "Normal(mu, sigma^2)"', {"sigma": -1}, "needs σ > 0"),
        ('mean "Normal(mu, sigma^2)"', {"sigam": 1}, "no sigam to set; it takes mu, sigma"),
        ('mean "Normal(mu, sigma^2)"', {"mu": np.nan}, "finite"),
        ('mean "Normal(mu, sigma^2)"', {"mu": [1, 2]}, "one number"),
        ('mean "Binomial(n, p)"', {"n": 2.5}, "n ∈ ℤ"),
        ('entropy "MVN(mu, Sigma)"', {"Sigma": [[1, 2], [2, 1]]}, "not possible for the covariance"),
        ('entropy "MVN(mu, Sigma)"', {"mu": [1, 2, 3], "Sigma": np.eye(2)}, "an array of size"),
        ('mean "Poisson(2)"', {"seed": -1}, "seed"),
        ('mean "Poisson(2)"', {"path": "picture.gif"}, ".png, .svg or .pdf"),
        ('mean "Poisson(2)"', {"path": "nowhere/picture.png"}, "cannot be written"),
    ],
)
def test_bad_input_is_refused_and_leaves_no_file(question, values, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(derive.InputError, match=re.escape(message)):
        plot(ask(question), **{"path": "picture.png", **values})
    assert not list(tmp_path.iterdir())


def test_the_same_question_gives_the_same_bytes_from_any_thread(tmp_path):
    derivation = derive.mean("Gamma(alpha, beta)")
    names = [f"{copy}.{kind}" for kind in ("png", "svg", "pdf") for copy in "ab"]
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda name: plot(derivation, tmp_path / name), names))
    for kind, opening in (("png", b"\x89PNG"), ("svg", b"<?xml"), ("pdf", b"%PDF")):
        first, second = ((tmp_path / f"{copy}.{kind}").read_bytes() for copy in "ab")
        assert first == second and first.startswith(opening)
    assert plot(derivation, seed=1)._repr_png_() != (tmp_path / "a.png").read_bytes() == plot(derivation)._repr_png_()


def test_the_command_overwrites_nothing_unasked(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mean.png").write_text("mine")
    assert write_plot(derive.mean("Poisson(lambda)"), "", ["lambda=3/2"]).name == "mean-2.png"
    assert (tmp_path / "mean.png").read_text() == "mine" and (tmp_path / "mean-2.png").stat().st_size
    with pytest.raises(derive.InputError, match="alpha=2"):
        write_plot(derive.mean("Poisson(lambda)"), "", ["3"])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "question",
    [
        'probability "1 < X < 2" --given "X ~ Exp(1)"',
        'descend "x^2 + 10 y^2" --wrt "x, y" --start "(10, 1)" --rate 0.105',
        'grad "||Xw - y||^2" --wrt w',
        'covariance X Y --given "(X, Y) ~ {(0, 1), (2, 3), (4.5, 4)}"',
        r'variance "\bar{X}" --given "X_1, ..., X_n ~ Bernoulli(p)"',
    ],
)
def test_legends_and_words_cover_nothing(question):
    figure = plot(ask(question))
    figure.draw_without_rendering()
    parts = [*figure.axes, *filter(None, (axes.get_legend() for axes in figure.axes)), *figure.texts]
    boxes = [part.get_window_extent() for part in parts]
    assert not any(first.overlaps(second) for first, second in combinations(boxes, 2))
    assert all(box.x0 >= 0 and box.x1 <= figure.bbox.x1 for box in boxes)


def test_a_dollar_sign_is_not_mathematics():
    words = r"$\broken{ and _$"
    panel = Panel(Axis(words, names={0: words}), Axis(words), [Series("dots", [0], [0], words, texts=[words])], words)
    figure = figure_of(Picture(words, "", [panel], [words]))
    assert figure.encoded("png")
    assert sum(text.get_text() == words for text in figure.findobj(Text)) >= 8


def test_matplotlib_is_optional(monkeypatch):
    script = "import sys, derive.api.plotting; sys.exit('matplotlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
    monkeypatch.setattr(plotting, "find_spec", lambda name: None)
    with pytest.raises(derive.InputError, match="pip install matplotlib"):
        plot(derive.mean("Poisson(2)"))
