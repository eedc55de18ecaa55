"""The best way to give each variable of a pattern its own object, in all photos at once.

Each photo's few best rows are joined first. That settles a photo unless a row that was left out
could do better. The rest get more rows, and crowds go one by one to the solver in matching.py.
"""

from collections import Counter
from typing import NamedTuple

import numpy as np

from img2kg.retrieval.columns import Column
from img2kg.retrieval.matching import Constraint, UndecidedError, best_solution
from img2kg.retrieval.tables import Conjunct, Table

DEPTHS = (1, 3, 8, 40)  # of each round: how many of a photo's rows each link may use
MOST_JOINED = 2000  # partial solutions of one photo
_VALUES_AT_ONCE = 40_000_000  # bounds the memory of the partial solutions


class Solutions(NamedTuple):
    photos: Column
    confidence: Column  # that of the weakest row used
    rows: Column  # [photos, parts], each a row of that part's table


class Join:
    """`tables` has one for each part. Parts of one shape must share theirs."""

    def __init__(self, parts: list[Conjunct], tables: list[Table], photo_count: int) -> None:
        self._parts, self._tables = parts, tables
        self._variables = len({variable for part in parts for variable in part.variables})
        self._alike = Counter(part.shape for part in parts)
        sizes = {id(table): np.bincount(table.photo, minlength=photo_count) for table in tables}
        starts = {key: np.cumsum(counts) - counts for key, counts in sizes.items()}
        self._sizes = [sizes[id(table)] for table in tables]  # by part, and then by photo
        self._starts = [starts[id(table)] for table in tables]

    def solve(self, photos: Column, roles: list[tuple[str, ...]]) -> tuple[Solutions, list[int]]:
        """The solutions among these photos, and the photos that took too long to decide."""
        for part, sizes in zip(self._parts, self._sizes, strict=True):
            photos = photos[sizes[photos] >= self._alike[part.shape]]
        found = [Solutions(photos[:0], np.empty(0), np.empty((0, len(self._parts)), int))]
        crowded = []
        for depth in DEPTHS:
            open_photos = [photos[:0]]
            step = max(1, _VALUES_AT_ONCE // (self._most_joined(depth) * (len(self._parts) + 4)))
            for start in range(0, len(photos), step):
                settled, unsettled, too_many = self._round(photos[start : start + step], depth)
                found.append(settled)
                open_photos.append(unsettled)
                crowded += too_many.tolist()
            photos = np.concatenate(open_photos)
        undecided = []
        for photo in (*crowded, *photos.tolist()):
            try:
                found += self._one_by_one(photo, roles)
            except UndecidedError:
                undecided.append(photo)
        return Solutions(*map(np.concatenate, zip(*found, strict=True))), undecided

    def _most_joined(self, depth: int) -> int:
        most = 1
        for part in self._parts:
            choices = depth if part.shape.relation else self._spare(part) + 1
            most = min(most * choices, MOST_JOINED + 1)
        return most

    def _spare(self, part: Conjunct) -> int:
        """How many of an unlinked object's best rows the variables of other shapes may take."""
        return self._variables - self._alike[part.shape]

    def _round(self, photos: Column, depth: int) -> tuple[Solutions, Column, Column]:
        """The solutions that are surely the best, the photos still open, and the crowded ones."""
        owner, confidence, rows, is_crowded = self._joined(photos, depth)
        best = np.full(len(photos), -1.0)
        np.maximum.at(best, owner, confidence)
        tops = np.flatnonzero(confidence == best[owner])
        tops = tops[np.diff(owner[tops], prepend=-1) > 0]
        is_open = (best < self._best_left_out(photos, depth)) & ~is_crowded
        tops = tops[~is_open[owner[tops]]]
        chosen = np.stack([column[tops] for column in rows], 1)
        solutions = Solutions(photos[owner[tops]], confidence[tops], chosen)
        return solutions, photos[is_open], photos[is_crowded]

    def _best_left_out(self, photos: Column, depth: int) -> Column:
        best = np.full(len(photos), -1.0)
        for at, table in enumerate(self._tables):
            if self._parts[at].shape.relation:
                is_cut = self._sizes[at][photos] > depth
                next_best = table.confidence[self._starts[at][photos[is_cut]] + depth]
                best[is_cut] = np.maximum(best[is_cut], next_best)
        return best

    def _joined(self, photos: Column, depth: int) -> tuple[Column, Column, list[Column], Column]:
        """Each solution's place among the photos, confidence and rows; and who had too many."""
        owner, confidence = np.arange(len(photos)), np.ones(len(photos))
        rows: list[Column] = []
        is_crowded = np.zeros(len(photos), bool)
        for at, table in enumerate(self._tables):
            first, counts = self._choices(at, photos[owner], rows, depth)
            is_crowded |= np.bincount(owner, counts, len(photos)) > MOST_JOINED
            counts[is_crowded[owner]] = 0
            parent = np.repeat(np.arange(len(owner)), counts)
            row = np.arange(len(parent)) + (first - np.cumsum(counts) + counts)[parent]
            fits = self._fits(at, row, rows, parent)
            parent, row = parent[fits], row[fits]
            owner, rows = owner[parent], [*(column[parent] for column in rows), row]
            confidence = np.minimum(confidence[parent], table.confidence[row])
        return owner, confidence, rows, is_crowded

    def _choices(
        self, at: int, photos: Column, rows: list[Column], depth: int
    ) -> tuple[Column, Column]:
        """For each partial solution, the first row that a part may take, and how many it may."""
        part, start, size = self._parts[at], self._starts[at][photos], self._sizes[at][photos]
        if part.shape.relation:
            return start, np.minimum(size, depth)
        # Unlinked objects of one class are interchangeable, so they take their rows in order.
        twins = [earlier for earlier in range(at) if self._parts[earlier].shape == part.shape]
        first = rows[twins[-1]] + 1 if twins else start
        end = start + np.minimum(size, len(twins) + 1 + self._spare(part))
        return first, np.maximum(end - first, 0)

    def _fits(self, at: int, row: Column, rows: list[Column], parent: Column) -> Column:
        """Whether each row gives a variable the object that it has, and no other variable's."""
        part = self._parts[at]
        bound = {
            variable: (column, rows[earlier])
            for earlier, other in enumerate(self._parts[:at])
            if other.shape.relation or other.shape != part.shape
            for variable, column in zip(other.variables, self._tables[earlier].members, strict=True)
        }
        new = [column[row] for column in self._tables[at].members]
        fits = np.ones(len(row), bool)
        for variable, (column, chosen) in bound.items():
            held = column[chosen][parent]
            for own, member in zip(part.variables, new, strict=True):
                fits &= (member == held) == (own == variable)
        return fits

    def _one_by_one(self, photo: int, roles: list[tuple[str, ...]]) -> list[Solutions]:
        places: dict[int, dict[tuple[int, ...], int]] = {}  # by table: each choice's best row
        levels: dict[int, dict[tuple[int, ...], float]] = {}
        for at, table in enumerate(self._tables):
            if id(table) not in places:
                rows = self._starts[at][photo] + np.arange(self._sizes[at][photo])[::-1]
                keys = list(zip(*(column[rows].tolist() for column in table.members), strict=True))
                places[id(table)] = dict(zip(keys, rows.tolist(), strict=True))
                levels[id(table)] = dict(zip(keys, table.confidence[rows].tolist(), strict=True))
        steps = list(zip(self._parts, roles, map(id, self._tables), strict=True))
        needs = [Constraint(part.variables, role, levels[key]) for part, role, key in steps]
        if not (best := best_solution(self._variables, needs)):
            return []
        used = [places[key][tuple(best.objects[v] for v in p.variables)] for p, _, key in steps]
        return [Solutions(np.array([photo]), np.array([best.confidence]), np.array([used]))]
