"""What `--prune` would remove, worked out before anything changes."""

from dataclasses import dataclass, field

import pyoxigraph as ox

from img2kg.errors import Img2kgError
from img2kg.knowledge.answer import value_of
from img2kg.knowledge.records import names_in
from img2kg.knowledge.sparql import groups
from img2kg.knowledge.stores.endpoint import Endpoint
from img2kg.knowledge.stores.spool import PHOTO, Spool
from img2kg.knowledge.stores.stored import records_of
from img2kg.knowledge.terms import one_line
from img2kg.progress import track
from img2kg.tally import log

_NAMES_SHOWN = 5


@dataclass
class Pruning:
    """The photos and names that the store has under the graph's base, and the graph lacks."""

    photos: list[str] = field(default_factory=list)  # to remove whole
    names: dict[str, set[str]] = field(default_factory=dict)  # by photo, also for those that stay
    losses: list[str] = field(default_factory=list)  # a name for each photo hit, but for renames
    total: int = 0  # the photos in the store

    def is_large(self) -> bool:
        return len(self.losses) * 10 > self.total

    def warning(self) -> str:
        shown = ", ".join(map(one_line, sorted(self.losses)[:_NAMES_SHOWN]))
        more = len(self.losses) - _NAMES_SHOWN
        return (
            f"Pruning would remove {len(self.losses):,} of the store's {self.total:,} photos"
            f"{', or their names' if len(self.losses) > len(self.photos) else ''}: "
            f"{shown}{f' and {more:,} more' if more > 0 else ''}."
        )


def plan_pruning(store: Endpoint, spool: Spool) -> Pruning:
    if not spool.photo_count:
        raise Img2kgError(f"{spool.name} has no photos, so pruning would empty the store: refused")
    plan, spared = Pruning(), 0
    starts = [f"{base}photo/{digit:x}" for base in sorted(spool.bases) for digit in range(16)]
    for start in track(starts, "Comparing", "parts"):
        for group in groups(_photos_under(store, start)):
            for photo, stored in records_of(store, group).items():
                plan.total += 1
                spared += _compare(plan, photo, names_in(photo, stored), spool)
    if spared:
        log.warning("Not pruned, as extraction could not read their files: %d", spared)
    return plan


def _photos_under(store: Endpoint, start: str) -> list[str]:
    pattern = f"?photo kg:record [] FILTER(STRSTARTS(STR(?photo), {ox.Literal(start)}))"
    found = {str(value_of(photo)) for (photo,) in store.select("?photo", pattern)}
    return sorted(filter(PHOTO.fullmatch, found))


def _compare(plan: Pruning, photo: str, stored_names: set[str], spool: Spool) -> bool:
    """Add what a stored photo loses to the plan. True if it is kept only because it is unread."""
    given = spool.records_of(photo)
    given_names = names_in(photo, given)
    if not given:
        if any(map(spool.is_unread, stored_names or [""])):
            return True
        plan.photos.append(photo)
        plan.names[photo] = stored_names
        plan.losses.append(min(stored_names, default=photo))
    elif lost := {name for name in stored_names - given_names if not spool.is_unread(name)}:
        plan.names[photo] = lost
        if given_names <= stored_names:
            plan.losses.append(min(lost))
    return False
