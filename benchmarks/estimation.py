"""Each compiled estimator on a million points beside SciPy's `fit`, and what a large offset does to it."""

import numpy as np
from scipy import stats
from timing import peak_bytes, race

import derive

SIZE = 10**6
# The model, SciPy's family, its true parameters, those that `fit` holds fixed, and whether it has a special method.
FITS = [
    ("Normal(mu, sigma^2)", stats.norm, (3, 2), {}, True),
    ("Exponential(lambda)", stats.expon, (0, 2), {"floc": 0}, True),
    ("Uniform(a, b)", stats.uniform, (1, 3), {}, True),
    ("Laplace(mu, b)", stats.laplace, (1, 2), {}, True),
    ("LogNormal(mu, sigma^2)", stats.lognorm, (0.7, 0, 2), {"floc": 0}, True),
    ("Pareto(alpha, m)", stats.pareto, (2.5, 0, 2), {"floc": 0}, True),
    ("Rayleigh(sigma)", stats.rayleigh, (0, 2), {"floc": 0}, True),
    ("HalfNormal(sigma)", stats.halfnorm, (0, 2), {"floc": 0}, True),
    ("Gamma(alpha, beta)", stats.gamma, (2.5, 0, 2), {"floc": 0}, True),
    ("Beta(alpha, beta)", stats.beta, (2.5, 1.5), {"floc": 0, "fscale": 1}, True),
    ("Gumbel(mu, beta)", stats.gumbel_r, (1, 2), {}, True),
    ("Logistic(mu, s)", stats.logistic, (1, 2), {}, True),
    ("Weibull(k, lambda)", stats.weibull_min, (1.7, 0, 2), {"floc": 0}, False),
    ("InverseGamma(alpha, beta)", stats.invgamma, (2.5, 0, 2), {"floc": 0}, False),
    ("Cauchy(x_0, gamma)", stats.cauchy, (1, 2), {}, False),
    ("ChiSquared(k)", stats.chi2, (4.5,), {"floc": 0, "fscale": 1}, False),
    ("StudentT(nu)", stats.t, (4.5,), {"floc": 0, "fscale": 1}, False),
]


def fit(model, family, truth, fixed, is_special):
    x, ours = family.rvs(*truth, size=SIZE, random_state=0), derive.mle(model).numpy()
    copies = peak_bytes(lambda: ours(x)) / x.nbytes
    mine, theirs = race(lambda: ours(x), lambda: family.fit(x, **fixed), rounds=3 if is_special else 1)
    method = "special" if is_special else "generic"
    print(f"{model:26} {method} {1000 * mine:7.1f} ms {theirs / mine:6.1f}x {copies:4.1f} copies of the data")


def offsets():
    """Adding 10⁹ must move the location by 10⁹ and nothing else. The data lie on a grid that makes the shift exact."""
    generator = np.random.default_rng(0)
    noise, x = (np.round(generator.normal(size=10**5) * 2**20) / 2**20 for _ in range(2))
    for model in ("Normal(m, s^2)", "Laplace(m, s)", "Logistic(m, s)", "Gumbel(m, s)", "Cauchy(m, s)"):
        estimator = derive.mle(model).numpy()
        (m, s), (far_m, far_s) = (estimator(noise + shift).values() for shift in (0, 1e9))
        print(f"{model:26} location off by {abs(far_m - 1e9 - m):.0e}, scale by {abs(far_s / s - 1):.0e} of itself")
    line = derive.mle("y_i ~ Normal(a + b x_i, s^2)").numpy()
    near, far = (line(y=2 * x + noise + shift, x=x + shift) for shift in (0, 1e9))
    print("regression:", ", ".join(f"{key} off by {abs(far[key] / near[key] - 1):.0e}" for key in ("b", "s^2")))


if __name__ == "__main__":
    for row in FITS:
        fit(*row)
    offsets()
