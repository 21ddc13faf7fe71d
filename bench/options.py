"""What the command line asked for."""

from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path


@dataclass(frozen=True)
class Options:
    quick: bool = False
    filters: tuple[str, ...] = ()
    library: Path | None = None
    cpu: str | None = None

    def wants(self, label: str) -> bool:
        """Whether some filter has every one of its words among the label's. A word may be `a*` or `a,b`."""

        def found(word: str) -> bool:
            return any(fnmatchcase(own, choice) for own in label.split() for choice in word.split(","))

        return not self.filters or any(all(map(found, words.lower().split())) for words in self.filters)
