"""The words and signs that the reader knows."""

from __future__ import annotations

GREEK = dict(
    zip(
        "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau upsilon phi chi "  # noqa: SIM905
        "psi omega Gamma Delta Theta Lambda Xi Pi Sigma Phi Psi Omega ell".split(),
        "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩℓ",
        strict=True,
    )
)


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


def _spellings(table: dict[str, str]) -> dict[str, str]:
    return {spelling: meaning for meaning, spellings in table.items() for spelling in spellings.split()}


TRIGONOMETRIC = _words(
    "sin cos tan sec csc cot sinh cosh tanh arcsin arccos arctan arcsec arccsc arccot arsinh arcosh artanh"
)
# Functions that are not particular to probability, and that latex2sympy2 reads for us.
GENERAL_FUNCTIONS = TRIGONOMETRIC | _words("floor ceil gcd lcm")
FUNCTIONS = GENERAL_FUNCTIONS | _words(
    "log log2 log10 exp sqrt abs max min erf erfc sign sech factorial binomial sigmoid Var"
)
# Names that only written working uses: what acts on the rest of a term, and functions of matrices and of laws.
OPERATORS = _words(
    "sum prod int iint iiint lim partial nabla argmax argmin arg top bullet det tr diag vec softmax relu softplus "
    "median bigcup bigcap logit Cov Corr SD KL log1p expm1 xlogy lgamma hypot logdet logsumexp"
)
KEYWORDS = _words("sd std scale precision rate shape mean variance lam lo hi len loc low")

SYNONYMS = {letter: name for name, letter in GREEK.items()} | _spellings(
    {
        "log": "ln",
        "sqrt": "√",
        "abs": "Abs",
        "max": "Max",
        "min": "Min",
        "ceil": "ceiling",
        "binomial": "binom comb",
        "Var": "var VAR",
        "Cov": "cov COV",
        "Corr": "corr cor Cor",
        "tr": "Tr trace Trace",
        "logsumexp": "LSE lse LogSumExp",
        "sigmoid": "expit",
        "lgamma": "gammaln",
        "diag": "Diag",
        "relu": "ReLU Relu RELU",
        "sum": "∑",
        "prod": "∏",
        "bigcup": "⋃",
        "bigcap": "⋂",
        "int": "∫ integral",
        "iint": "∬",
        "partial": "∂",
        "nabla": "∇",
        "top": "intercal ⊤",
        "rho": "varrho",
        "sign": "sgn",
        "P": "Pr Prob ℙ",
        "E": "𝔼",
        "arcsin": "asin",
        "arccos": "acos",
        "arctan": "atan",
        "arsinh": "asinh arcsinh",
        "arcosh": "acosh arccosh",
        "artanh": "atanh arctanh",
        "epsilon": "varepsilon ϵ",
        "phi": "varphi ϕ",
        "theta": "vartheta ϑ",
        "mu": "µ",
        "infinity": "infty inf oo ∞",
        "R": "ℝ",
        "Z": "ℤ",
        "N": "ℕ",
    }
)

_MATRICES = ("matrix", "pmatrix", "bmatrix", "smallmatrix", "array")
# Spelling → (terminal, value). A word is listed without its backslash and works with or without one.
SIGNS: dict[str, tuple[str, str]] = {
    spelling: (terminal, value)
    for terminal, table in {
        "SIGN": {"+": "+", "-": "- − – ‐ ‑ —", "±": r"\pm ±", "∓": r"\mp ∓"},
        "OPERATOR": {
            "*": r"* @ cdot times · × ⋅ ∗ \ast",
            "/": "/ div ÷",
            "odot": "odot circ ⊙ ∘",
            "otimes": "otimes ⊗",
        },
        "CARET": {"^": "^ **"},
        "UNDER": {"_": "_"},
        "POSTFIX": {"!": "!", "%": r"% \%", "'": "' ′ ’"},
        "COMMA": {",": ", ; where with", "\\\\": "\\\\"},
        "COLON": {":": ":"},
        "TILDE": {"~": "~ sim ∼"},
        "GIVEN": {"|": "mid given ∣"},
        "RELATION": {
            "=": "= == :=",
            "<": r"< \lt",
            ">": r"> \gt",
            "<=": r"<= \le leq leqslant ≤ ⩽",
            ">=": r">= \ge geq geqslant ≥ ⩾",
            "!=": r"!= \ne neq ≠",
            "in": "in ∈",
            "propto": "propto ∝",
            "to": r"\to \rightarrow -> →",
            "perp": "perp ⊥",
        },
        "DOTS": {"...": "... .. … ldots dots cdots dotsc dotsb dotsm ⋯"},
        "AND": {"and": "and land wedge cap ∧ ∩"},
        "OR": {"or": "or lor vee cup ∨ ∪"},
        "FOR": {"for": "for if when on", "&": "&"},
        "OTHERWISE": {"otherwise": "otherwise else elsewhere"},
        "KIND": {"integer": "integer", "positive": "positive", "real": "real", "varies": "varies"}
        | {
            word: word for word in ("random", "independent", "iid", "symmetric", "diagonal", "orthogonal", "invertible")
        },
        "NOT": {"not": "not neg lnot ¬"},
        "CHOOSE": {"choose": "choose"},
        "FRACTION": {"frac": r"\frac \dfrac \tfrac \cfrac", "binom": r"\binom \dbinom \tbinom"},
        "ACCENT": {"hat": r"\hat \widehat", "bar": r"\bar \overline", "tilde": r"\tilde \widetilde", "": r"\vec"},
        "BAR": {"|": r"| \vert", "‖": r"\| \Vert \parallel ‖ ∥"},
        "OPEN": {
            "(": "(",
            "[": r"[ \lbrack",
            "{": "{",
            "\\{": r"\{ \lbrace",
            "|": r"\lvert",
            "floor": r"\lfloor ⌊",
            "ceil": r"\lceil ⌈",
            "cases": r"\begin{cases} \begin{dcases}",
            "‖": r"\lVert",
            "<": r"\langle ⟨",
            "matrix": " ".join(rf"\begin{{{name}}}" for name in _MATRICES),
            "determinant": r"\begin{vmatrix}",
        },
        "CLOSE": {
            "(": ")",
            "[": r"] \rbrack",
            "{": "}",
            "\\{": r"\} \rbrace",
            "|": r"\rvert",
            "floor": r"\rfloor ⌋",
            "ceil": r"\rceil ⌉",
            "cases": r"\end{cases} \end{dcases}",
            "‖": r"\rVert",
            "<": r"\rangle ⟩",
            "matrix": " ".join(rf"\end{{{name}}}" for name in _MATRICES),
            "determinant": r"\end{vmatrix}",
        },
    }.items()
    for spelling, value in _spellings(table).items()
}

# Commands that only change the spacing or the size of what follows.
IGNORED = _words(
    r"\, \; \: \! \quad \qquad \displaystyle \textstyle \left \right \middle \big \Big \bigg \Bigg \bigl \bigr "
    r"\Bigl \Bigr \biggl \biggr \limits \( \) \[ \] $"
)
FONTS = _words(
    "text textrm mbox mathrm operatorname mathcal mathbb mathbf mathit mathsf mathds boldsymbol bm mathbbm mathscr pmb"
)
