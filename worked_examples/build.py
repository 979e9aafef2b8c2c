"""Write the chapters in this folder from the questions below: `python worked_examples/build.py`."""

from pathlib import Path

from derive.api.phrasing import ask

CHAPTERS = {
    "Summaries": {
        "A fair die": "variance '{1, 2, 3, 4, 5, 6}'",
        "A density with an unknown constant": "mean 'f(x) = c x^2 (1 - x), 0 < x < 1'",
        "A function of a random variable": "mean '1/(X + 1)' --given 'X ~ Poisson(lambda)'",
        "The fourth central moment of a Gaussian": "moment 'Normal(mu, sigma^2)' --order 4 --central",
        "A mean that needs a condition": "mean 'Pareto(alpha, m)'",
        "A mean that does not exist": "mean 'Cauchy(0, 1)'",
    },
    "Distributions": {
        "The Binomial variance": "variance 'Binomial(n, p)'",
        "The Gamma variance": "variance 'Gamma(alpha, beta)'",
        "The Gaussian density integrates to one": "density 'Normal(mu, sigma^2)'",
        "The Gaussian MGF": "mgf 'Normal(mu, sigma^2)'",
        "The Laplace cdf": "cdf 'Laplace(mu, b)'",
        "The Exponential median": "quantile 'Exponential(lambda)'",
        "The Beta mode": "mode 'Beta(alpha, beta)'",
        "The Exponential has no memory": "probability 'X > s + t | X > s' --given 'X ~ Exp(lambda)' --given 's, t > 0'",
    },
    "Information": {
        "Entropy in bits": "entropy '{1: 1/2, 2: 1/4, 3: 1/4}' --base 2",
        "The Gaussian entropy": "entropy 'Normal(mu, sigma^2)'",
        "An entropy with no closed form": "entropy 'Poisson(3)'",
        "Binary cross-entropy": "cross-entropy 'Bernoulli(p)' 'Bernoulli(q)'",
        "KL between two Gaussians": "kl 'Normal(mu_1, sigma_1^2)' 'Normal(mu_2, sigma_2^2)'",
    },
    "Estimation": {
        "The Poisson rate, from data": "mle 'Poisson(lambda)' --data '2 5 2 0 4 2'",
        "Both Gaussian parameters": "mle 'Normal(mu, sigma^2)'",
        "An end of the support": "mle 'Uniform(0, theta)'",
        "A kink": "mle 'Laplace(mu, b)'",
        "No closed form": "mle 'Gamma(alpha, beta)'",
        "A straight line": "mle 'y_i ~ Normal(a + b x_i, sigma^2)'",
        "Fisher information": "fisher 'Bernoulli(p)'",
        "A coin's posterior": "posterior p --given 'x_1, ..., x_n ~ Bernoulli(p)' --given 'p ~ Beta(a, b)'",
        "A Gaussian mean": "posterior mu --given 'x_1, ..., x_n ~ N(mu, sigma^2)' --given 'mu ~ N(m, s^2)'",
    },
    "Variables": {
        "Bayes' rule": "probability 'D | T' --given 'P(D) = 0.02, P(T | D) = 0.95, P(T | D^c) = 0.07'",
        "Covariance of four pairs": "covariance X Y --given '(X, Y) ~ {(0, 1), (2, 3), (4.5, 4), (6.5, 6)}'",
        "A marginal density": "density X --given '(X, Y) ~ f(x, y) = 8 x y, 0 < x < y < 1'",
        "The variance of a sample mean": r"variance '\bar{X}' --given 'X_1, ..., X_n iid' --given 'Var(X_i) = sigma^2'",
        "The square of a Gaussian": "density Y --given 'X ~ Normal(0, 1)' --given 'Y = X^2'",
        "Gibbs' inequality": "prove 'KL(p || q) >= 0' --given 'p, q pmfs'",
    },
    "Losses": {
        "Least squares": "grad '||Xw - y||^2' --wrt w",
        "The logistic loss": "grad 'logistic loss' --wrt w",
        "The hinge loss": "grad hinge --wrt w",
        "The Jacobian of softmax": "jacobian 'softmax(z)' --wrt z",
        "Back-propagation": r"grad L --wrt W --given 'z = Wx + b' --given 'h = \sigma(z)' --given 'L = ||h - y||^2'",
    },
    "Optimisation": {
        "A quadratic is not always convex": "convexity 'a x^2 + b x + c' --wrt x",
        "Ridge regression": "minimize '||Xw - y||^2 + c ||w||^2' --wrt w --given 'c > 0'",
        "A constraint": "minimize 'x^2 + y^2' --wrt 'x, y' --subject-to 'x + 2y = 5'",
        "Gradient descent": "descend '(x - 3)^2' --wrt x --start 0 --rate 0.25",
        "Overflow in log-sum-exp": "stabilize 'log(e^a + e^b)'",
    },
}


def chapter(title):
    sections = (
        f"## {heading}\n\n```sh\nderive {question}\n```\n\n{ask(question).markdown()}"
        for heading, question in CHAPTERS[title].items()
    )
    return "\n\n".join([f"# {title}", *sections]) + "\n"


def path_of(title):
    return Path(__file__).with_name(f"{title.lower()}.md")


if __name__ == "__main__":
    for title in CHAPTERS:
        path_of(title).write_text(chapter(title), encoding="utf-8")
