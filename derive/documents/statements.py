"""The rows of a display to statements: which rows continue which, and what is only a remark beside them."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import accumulate

from derive.core.limits import NESTING
from derive.documents.cleaning import BOXED, GAP, RELATION, WORDS, bracket_change
from derive.documents.passages import SPELLED, Link, Statement
from derive.documents.tokens import Token, joined
from derive.notation.vocabulary import FUNCTIONS, SYNONYMS

_TIMES = {"*", r"\cdot", r"\times", "·", "×"}
_OPERATORS = {"+", "-", "−", "–", "/", r"\pm", *_TIMES}
_ARROWS = {r"\to", r"\rightarrow", r"\longrightarrow", "→"}
_QUALIFIES = re.compile(r"\W*(for|if|when|where|with|provided|given|since|because|as|by|using|use|let|put|sub)", re.I)
_FOLLOWS = re.compile(r"\W*(so|hence|thus|therefore|then|giving|gives|implies)\W*$", re.IGNORECASE)


@dataclass
class _Clause:
    """A stretch of a row between two breaks, with what broke it off."""

    tokens: list[Token] = field(default_factory=list)
    follows: str = ""
    words: str = ""
    is_in_margin: bool = False
    # Whether an & stands in it, and whether one stands before all else.
    is_aligned: bool = False
    is_indented: bool = False
    # Which of the tokens are its own relations.
    relations: list[int] = field(default_factory=list)

    @property
    def is_bracketed(self) -> bool:
        """As a remark such as (x > 0) is."""
        before = self.tokens[: self.relations[0]] if self.relations else []
        return (
            sum(bracket_change(token.text) for token in before) == 1
            and before[0].text == "("
            and self.tokens[-1].text == ")"
        )

    @property
    def is_in_brackets(self) -> bool:
        """Whether it opens with a round bracket that has not closed yet."""
        return joined(self.tokens[:1]) == "(" and all(accumulate(bracket_change(token.text) for token in self.tokens))

    @property
    def is_complete(self) -> bool:
        last = self.tokens[-1].text if self.tokens else "+"
        return last not in _OPERATORS and not last.startswith(RELATION)


def statements_of(tokens: list[Token]) -> list[Statement]:
    statements: list[Statement] = []
    # The statement that each column of alignment holds.
    columns: dict[int, Statement] = {}
    depth, follows, is_open = 0, "", False
    is_boxed = any(token.text == BOXED for token in tokens)
    for row in _rows(_with_unclosed_marked([token for token in tokens if token.text != BOXED])):
        clauses, left_open = _clauses(row, depth)
        main, column = None, 0
        for clause in clauses:
            follows = clause.follows or follows
            if main is not None and clause.words and clause.relations[:1] == [0] * bool(clause.tokens):
                main.units[len(main.sides) - 1] = clause.words.strip()
            if not joined(clause.tokens).strip("."):
                continue
            earlier = columns.get(column if clause.is_aligned else 0)
            if main is not None and not follows and _is_remark(clause, main):
                main.provisos += [_extended(Statement([""], lead=clause.words), clause)] * bool(clause.relations)
                continue
            if earlier and not follows and _continues(clause, is_open and main is None):
                main = _extended(earlier, clause)
            else:
                main = _extended(Statement([""], follows=follows, lead=clause.words, is_boxed=is_boxed), clause)
                statements.append(main)
            if clause.is_aligned or column == 0:
                columns[column] = main
            column, follows = column + clause.is_aligned, ""
        last = next((clause for clause in reversed(clauses) if joined(clause.tokens).strip(".")), None)
        depth, is_open = left_open, left_open > 0 or (last is not None and not last.is_complete)
    for statement in statements:
        for each in (statement, *statement.provisos):
            each.sides = [re.sub(r"^[\s,:]+|[\s,;:]+$|(?<!\.)[\s,]*\.\s*$", "", side) for side in each.sides]
    return statements


def _is_remark(clause: _Clause, main: Statement) -> bool:
    if not clause.relations or _QUALIFIES.match(clause.words) or clause.is_bracketed:
        return True
    if clause.is_aligned or not main.links:
        return False
    is_equation = clause.tokens[clause.relations[0]].text.split()[1] in ("=", "~", "approx")
    is_list = bool(re.search(r"dots|\.\.|…", joined(clause.tokens)))
    is_argument = f"({joined(clause.tokens[: clause.relations[0]])})" in main.sides[0]  # p(x) = 1, x = 0
    return is_argument or clause.is_in_margin or bool(main.provisos) or is_list or not is_equation


def _continues(clause: _Clause, is_open: bool) -> bool:
    if is_open or clause.relations[:1] == [0]:
        return True
    if not clause.relations:
        return clause.is_indented or clause.tokens[0].text in _OPERATORS
    return clause.tokens[0].text in _OPERATORS and (clause.is_indented or clause.tokens[0].text not in "-−")


def _extended(statement: Statement, clause: _Clause) -> Statement:
    tokens = clause.tokens
    if clause.is_bracketed:
        tokens = [Token(" ", tokens[0].position), *tokens[1:-1]]
    # An operator may be written on both sides of a line break.
    repeated = next((sign for sign in (*_TIMES, "+") if statement.sides[-1].endswith(sign)), None)
    start = int(repeated is not None and (tokens[0].text == repeated or {repeated, tokens[0].text} <= _TIMES))
    for end in [*clause.relations, len(tokens)]:
        statement.sides[-1] = f"{statement.sides[-1]} {joined(map(_as_written, tokens[start:end]))}".strip()
        if end < len(tokens):
            sign, *mark = tokens[end].text.split()[1:]
            statement.links.append(Link(sign, tokens[end].position, *mark))
            statement.sides.append("")
        start = end + 1
    return statement


def _as_written(token: Token) -> Token:
    if token.text.startswith(RELATION):
        return Token(f" {SPELLED[token.text.split()[1]]} ", token.position)
    if token.text.startswith(WORDS):
        words = token.text.removeprefix(WORDS).strip()
        is_one_name = re.fullmatch(r"(?!(not?|if|for|and|or) )[A-Za-z]+([- ][A-Za-z]+)+", words)
        return Token(rf"\text{{{re.sub('[- ]', '', words) if is_one_name else words}}}", token.position)
    return token


def _with_unclosed_marked(tokens: list[Token]) -> list[Token]:
    """A bracket that is never closed must not swallow the relations after it. The reader will report it."""
    opened: list[int] = []
    unclosed: list[int] = []
    last = ""
    for index, (text, _) in enumerate(tokens):
        is_in_environment = any(tokens[each].text.startswith(r"\begin") for each in opened[-NESTING:])
        if text.startswith(RELATION) and last in (r"\\", "&") and not is_in_environment:
            unclosed, opened = unclosed + opened, []
        elif bracket_change(text) > 0:
            opened.append(index)
        elif bracket_change(text) < 0:
            del opened[-1:]
        last = last if text in (" ", GAP) else text
    for index in (*unclosed, *opened):
        tokens[index] = Token(f" {tokens[index].text}", tokens[index].position)
    return tokens


def _rows(tokens: list[Token]) -> Iterator[list[Token]]:
    row: list[Token] = []
    inside = 0
    for token in tokens:
        inside += token.text.startswith(r"\begin{") - token.text.startswith(r"\end{")
        if token.text == r"\\" and inside <= 0:
            yield row
            row = []
        else:
            row.append(token)
    yield row


def _clauses(row: list[Token], depth: int) -> tuple[list[_Clause], int]:
    """The row's clauses, and how many brackets it leaves open."""
    solid = [index for index, token in enumerate(row) if token.text not in (" ", GAP, "&")]
    following = dict(zip(solid, [*(row[index].text for index in solid[1:]), ""], strict=False))
    clauses, inside, upcoming = [_Clause()], 0, row[solid[0]].text if solid else ""
    for index, token in enumerate(row):
        clause, text = clauses[-1], token.text
        upcoming = following.get(index, upcoming)
        if text == "(" and not depth and upcoming.startswith(WORDS) and _is_aside(row, index):
            clauses.append(clause := _Clause(is_in_margin=True))
        if text == "&" and not inside:
            is_doubled = bool(clause.relations) and joined(row[index + 1 : index + 3]).startswith("&")
            if (_ends_clause(clause, upcoming) or (is_doubled and clause.is_complete)) and not depth:
                clauses.append(_Clause(is_in_margin=True))
            elif not clause.is_in_margin or clause.tokens or upcoming.startswith(RELATION):
                clause.is_aligned, clause.is_indented = True, clause.is_indented or not clause.tokens
        elif text in (" ", GAP):
            if text == GAP and not depth and _ends_clause(clause, upcoming) and upcoming not in _ARROWS:
                clauses.append(_Clause())
            elif clause.tokens and clause.is_complete and upcoming:
                clause.tokens.append(Token(" ", token.position))
        elif text.startswith(RELATION) and (depth == 0 or (depth == 1 and len(clauses) > 1 and clause.is_in_brackets)):
            _relation(token, clauses)
        elif text in _ARROWS and not depth and (clause.relations or not clause.tokens):
            clauses.append(_Clause(follows="=>"))
        elif not depth and (text == r"\forall" or (text.startswith(WORDS) and _is_prose(token, clause, upcoming))):
            words = "for" if text == r"\forall" else text.removeprefix(WORDS)
            follows = "=>" if _FOLLOWS.match(words) and clause.relations else ""
            clauses.append(_Clause(words=clause.words * (not clause.tokens) + words, follows=follows))
            clauses[-1].is_in_margin = clause.is_in_margin
        else:
            clause.tokens.append(token)
            inside += text.startswith(r"\begin{") - text.startswith(r"\end{")
            depth = max(0, depth + bracket_change(text))
    for clause in clauses:
        # Inside a bracket that the next row goes on with, a comma parts two arguments.
        idle = (" ",) if depth and clause is clauses[-1] else (" ", ",", ";")
        while clause.tokens and clause.tokens[-1].text in idle:
            clause.tokens.pop()
    kept = [clause for clause in clauses if clause.follows or clause.words or joined(clause.tokens).strip(".")]
    return kept, depth


def _last(clause: _Clause) -> str:
    return next((token.text for token in reversed(clause.tokens) if token.text != " "), "")


def _is_aside(row: list[Token], index: int) -> bool:
    r"""Whether the bracket opens a remark, such as (\text{by parts}), and not the argument of P(\text{rain})."""
    words = next(token.text for token in row[index:] if token.text.startswith(WORDS)).removeprefix(WORDS)
    return index > 0 and row[index - 1].text in (" ", GAP) and (" " in words.strip() or bool(_QUALIFIES.match(words)))


def _ends_clause(clause: _Clause, upcoming: str) -> bool:
    goes_on = upcoming in _OPERATORS or upcoming.startswith(RELATION)
    has_ended = _last(clause) in (",", ";") or (not goes_on and bool(clause.relations or clause.is_indented))
    return clause.is_complete and has_ended and bool(clause.relations or clause.is_indented)


def _is_prose(token: Token, clause: _Clause, upcoming: str) -> bool:
    r"""\text{MSE} is a name where a factor is expected or an argument follows; other words are prose."""
    words = token.text.removeprefix(WORDS).strip()
    if upcoming.startswith(r"\begin{") and SYNONYMS.get(words, words.lower()) in {*FUNCTIONS, "relu", "softmax"}:
        return False
    if (
        _FOLLOWS.match(words)
        or not re.fullmatch(r"[\w .-]+", words)
        or words.lower()
        in (
            "for",
            "if",
            "where",
            "and",
            "or",
            "with",
            "so",
            "let",
        )
    ):
        return True
    if not clause.tokens or (_last(clause) in (",", ";") and upcoming.startswith(RELATION)):
        return (
            not (upcoming.startswith(RELATION) or upcoming in ("(", "[", "_", "^", *_OPERATORS)) or clause.is_in_margin
        )
    is_called = upcoming in ("(", "[", "_", "^", r"\{") and " " not in words
    return clause.is_complete and not is_called


def _relation(token: Token, clauses: list[_Clause]) -> None:
    clause, sign = clauses[-1], token.text.split()[1]
    if sign in ("=>", "<=>"):
        clauses.append(_Clause(follows=sign))
        return
    if clause.relations and (comma := _last_comma(clause)):
        clauses.append(_Clause(clause.tokens[comma + 1 :], is_in_margin=clause.is_in_margin))
        del clause.tokens[comma:]
        clause = clauses[-1]
    while clause.tokens and clause.tokens[0].text == " ":
        del clause.tokens[0]
    if clause.relations[-1:] == [len(clause.tokens) - 1] and sign == "=":
        return  # repeated after a line break or an &
    clause.is_indented &= not clause.tokens or clause.tokens[0].text in _OPERATORS
    clause.relations.append(len(clause.tokens))
    clause.tokens.append(token)


def _last_comma(clause: _Clause) -> int | None:
    """Where a second statement starts, as in a = 1, b = 2."""
    depth = 0
    for index in range(len(clause.tokens) - 1, clause.relations[-1], -1):
        text = clause.tokens[index].text
        depth += bracket_change(text)
        if text in (",", ";") and depth == 0:
            return index
    return None
