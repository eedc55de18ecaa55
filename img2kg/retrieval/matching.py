"""The best way to give each variable of a pattern its own object of one photo.

This is subgraph isomorphism. Joins take factorial time on a crowd, so it is solved as a constraint
problem, with arc consistency and Régin's all-different filter. Sets of objects are bit masks.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

EFFORT = 20_000  # dead ends times variables, after which a photo is given up

Rows = Mapping[tuple[int, ...], float]  # the objects that meet a constraint, and how confidently
_Arcs = list[list[tuple[int, str, dict[int, int]]]]  # by variable: a neighbour, a role, its objects


class Constraint(NamedTuple):
    """A class of one variable, or a relation of two."""

    variables: tuple[int, ...]
    roles: tuple[str, ...]  # for a relation, its name as each variable sees it
    rows: Rows


class Solution(NamedTuple):
    confidence: float  # that of the weakest row used
    objects: tuple[int, ...]


class UndecidedError(Exception):
    """Neither a solution nor a proof that there is none was found within the effort."""


def best_solution(count: int, constraints: Sequence[Constraint]) -> Solution | None:
    """The solution whose weakest row is strongest. Each variable must be in a constraint."""
    ceiling = min(max(constraint.rows.values()) for constraint in constraints)
    best = _solve(count, constraints, 0, EFFORT)
    levels = sorted({level for c in constraints for level in c.rows.values() if level <= ceiling})
    while best and (levels := [level for level in levels if level > best.confidence]):
        middle, better = len(levels) // 2, None
        with suppress(UndecidedError):  # the photo matches anyway, and at worst ranks too low
            better = _solve(count, constraints, levels[middle], EFFORT // 20)
        if better:
            best = better
        else:
            del levels[middle:]
    return best


def _solve(
    count: int, constraints: Sequence[Constraint], floor: float, effort: int
) -> Solution | None:
    names = sorted({member for c in constraints for row in c.rows for member in row})
    if len(names) < count:
        return None
    bits = {name: 1 << place for place, name in enumerate(names)}
    domains, arcs = _domains_and_arcs(count, constraints, floor, bits)
    _drop_poorly_linked(domains, arcs)
    stack = [(domains, set(range(count)))]
    while stack:
        domains, changed = stack.pop()
        picks = _narrow(domains, arcs, changed)
        if picks is None:
            if (effort := effort - count) < 0:
                raise UndecidedError
            continue
        if all(picks[y] & reach[picks[x]] for x in range(count) for y, _, reach in arcs[x]):
            objects = tuple(names[pick.bit_length() - 1] for pick in picks)
            used = (c.rows[tuple(objects[v] for v in c.variables)] for c in constraints)
            return Solution(min(used), objects)
        unsettled = (x for x in range(count) if arcs[x] and domains[x] != picks[x])
        x = min(unsettled, key=lambda x: (domains[x].bit_count(), -len(arcs[x])))
        for domain in (domains[x] ^ picks[x], picks[x]):
            stack.append(([*domains[:x], domain, *domains[x + 1 :]], {x}))
    return None


def _domains_and_arcs(
    count: int, constraints: Sequence[Constraint], floor: float, bit: dict[int, int]
) -> tuple[list[int], _Arcs]:
    domains = [sum(bit.values())] * count
    arcs: _Arcs = [[] for _ in range(count)]
    sides: dict[int, tuple[dict[int, int], dict[int, int]]] = {}  # rows are often shared
    for variables, roles, rows in constraints:
        if id(rows) not in sides:
            forward, backward = sides[id(rows)] = defaultdict(int), defaultdict(int)
            for row, confidence in rows.items():
                if confidence >= floor:
                    forward[bit[row[0]]] |= bit[row[-1]]
                    backward[bit[row[-1]]] |= bit[row[0]]
        for side, x in enumerate(variables):
            reach = sides[id(rows)][side]
            domains[x] &= sum(reach)
            if roles:
                arcs[x].append((variables[1 - side], roles[side], reach))
    return domains, arcs


def _drop_poorly_linked(domains: list[int], arcs: _Arcs) -> None:
    """An object needs as many neighbours as its variable, and a connected group as large."""
    neighbours: dict[int, int] = defaultdict(int)
    for x, own in enumerate(arcs):
        for role in {None, *(role for _, role, _ in own)}:
            group = [(y, reach) for y, its_role, reach in own if role in (None, its_role)]
            wanted = len({y for y, _ in group})
            tables = {id(reach): reach for _, reach in group}.values()
            for member in _bits(domains[x]):
                around = 0
                for reach in tables:
                    around |= reach[member]
                neighbours[member] |= around
                if around.bit_count() < wanted:
                    domains[x] ^= member
    sizes = _group_sizes(neighbours)
    linked = {1 << x: sum({1 << y for y, _, _ in own}) for x, own in enumerate(arcs)}
    for variable, wanted in _group_sizes(linked).items():
        x = variable.bit_length() - 1
        domains[x] = sum(member for member in _bits(domains[x]) if sizes[member] >= wanted)


def _group_sizes(neighbours: Mapping[int, int]) -> dict[int, int]:
    """For each node, how many nodes it reaches, itself included."""
    groups: list[int] = []
    for node, around in neighbours.items():
        joined = node | around
        apart = [group for group in groups if not group & joined]
        groups = [*apart, joined | (sum(groups) - sum(apart))]
    return {node: group.bit_count() for group in groups for node in _bits(group)}


def _narrow(domains: list[int], arcs: _Arcs, changed: set[int]) -> list[int] | None:
    """Shrink the domains in place. Returns a different object for each variable, or None."""
    while True:
        while changed:
            x = changed.pop()
            members = list(_bits(domains[x]))
            for y, _, reach in arcs[x]:
                allowed = 0
                for member in members:
                    allowed |= reach[member]
                if domains[y] & ~allowed:
                    domains[y] &= allowed
                    changed.add(y)
        picks = _bipartite_matching(domains)
        if picks is None:
            return None
        changed = _filter_all_different(domains, picks)
        if not changed:
            return picks


def _bipartite_matching(domains: list[int]) -> list[int] | None:
    """A different object for each variable, by augmenting paths."""
    picks = [0] * len(domains)
    owner: dict[int, int] = {}
    taken = seen = 0

    def place(x: int) -> bool:
        nonlocal taken, seen
        options = domains[x] & ~taken or domains[x] & ~seen
        seen |= options
        for member in _bits(options):
            if member not in owner or place(owner[member]):
                picks[x], owner[member] = member, x
                taken |= member
                return True
        return False

    for x in range(len(domains)):
        seen = 0
        if not place(x):
            return None
    return picks


def _filter_all_different(domains: list[int], picks: list[int]) -> set[int]:
    """Take from each variable the objects whose owners could find no other. Returns the losers."""
    free = ~sum(picks)
    unsettled = [x for x, domain in enumerate(domains) if domain != picks[x]]
    reach = {x: domains[x] for x in unsettled}  # all that x could end up displacing
    for y in unsettled:
        for x in unsettled:
            if reach[x] & picks[y]:
                reach[x] |= reach[y]
    changed = set()
    for x in unsettled:
        spare = free | picks[x]
        allowed = free | sum(picks[y] for y in unsettled if reach[y] & spare)
        if domains[x] & ~allowed:
            domains[x] &= allowed
            changed.add(x)
    return changed


def _bits(mask: int) -> Iterator[int]:
    while mask:
        yield (lowest := mask & -mask)
        mask ^= lowest
