"""Laws for the race against SymPy and Maxima. They are for timing only: do not develop rules against them."""

from typing import NamedTuple


class Law(NamedTuple):
    """As derive reads it; then its density, range and kind in SymPy's syntax; and a second law for a KL divergence."""

    text: str
    density: str
    low: str
    high: str
    is_discrete: bool = False
    has_mgf: bool = True
    has_entropy: bool = True
    other: tuple[str, str] | None = None


# Where answers are compared. Every letter is positive, m is whole, and q is below 1.
POINT = {"k": "5/2", "r": "3/2", "s": "7/4", "c": "4/5", "m": "4", "q": "3/10", "t": "1/10"}
LAWS = [
    Law("Exponential(3 r)", "3*r*exp(-3*r*x)", "0", "oo", other=("Gamma(2, s)", "s**2*x*exp(-s*x)")),
    Law("Gamma(k, 2)", "2**k*x**(k-1)*exp(-2*x)/gamma(k)", "0", "oo", other=("Exponential(s)", "s*exp(-s*x)")),
    Law("Gamma(4, scale=s)", "x**3*exp(-x/s)/(6*s**4)", "0", "oo", other=("Gamma(2, r)", "r**2*x*exp(-r*x)")),
    Law(
        "Normal(2 c, 9)",
        "exp(-(x-2*c)**2/18)/sqrt(18*pi)",
        "-oo",
        "oo",
        other=("Normal(1, s^2)", "exp(-(x-1)**2/(2*s**2))/sqrt(2*pi*s**2)"),
    ),
    Law(
        "Laplace(0, 2 s)",
        "exp(-Abs(x)/(2*s))/(4*s)",
        "-oo",
        "oo",
        other=("Normal(0, r^2)", "exp(-x**2/(2*r**2))/sqrt(2*pi*r**2)"),
    ),
    Law("Uniform(c, 3 c)", "1/(2*c)", "c", "3*c", other=("Exponential(r)", "r*exp(-r*x)")),
    Law("Beta(k, 2)", "k*(k+1)*x**(k-1)*(1-x)", "0", "1", has_mgf=False, other=("Beta(2, 2)", "6*x*(1-x)")),
    Law("Pareto(5, c)", "5*c**5/x**6", "c", "oo", has_mgf=False, other=("Pareto(k, c)", "k*c**k/x**(k+1)")),
    Law("Weibull(3, s)", "3*x**2*exp(-(x/s)**3)/s**3", "0", "oo", has_mgf=False),
    Law("InverseGamma(4, s)", "s**4*exp(-s/x)/(6*x**5)", "0", "oo", has_mgf=False),
    Law("f(x) = 3 x^2/c^3, 0 < x < c", "3*x**2/c**3", "0", "c", other=("Uniform(0, c)", "1/c")),
    Law("f(x) = r e^{-r (x - 2)}, x > 2", "r*exp(-r*(x-2))", "2", "oo"),
    Law("f(x) = 2 r^2 x^3 e^{-r x^2}, x > 0", "2*r**2*x**3*exp(-r*x**2)", "0", "oo", has_mgf=False),
    Law("f(x) = 4 s^4/(x + s)^5, x > 0", "4*s**4/(x+s)**5", "0", "oo", has_mgf=False),
    Law(
        "Poisson(2 r)",
        "exp(-2*r)*(2*r)**x/factorial(x)",
        "0",
        "oo",
        is_discrete=True,
        has_entropy=False,
        other=("Poisson(s)", "exp(-s)*s**x/factorial(x)"),
    ),
    Law("Binomial(m, 1/3)", "binomial(m,x)*(1/3)**x*(2/3)**(m-x)", "0", "m", is_discrete=True, has_entropy=False),
    Law("p(x) = (1 - q) q^x, x = 0, 1, ...", "(1-q)*q**x", "0", "oo", is_discrete=True),
    Law("DiscreteUniform(1, 2 m)", "1/(2*m)", "1", "2*m", is_discrete=True),
]
