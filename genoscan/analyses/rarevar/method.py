"""The choices of a run of set tests."""

from dataclasses import dataclass

from genoscan.errors import InputError

TESTS = ("burden", "cast", "cmc", "madsen-browning", "skat", "skato", "acatv", "acato", "aggu")
WITH_COMMON_VARIANTS = ("cmc", "aggu")


@dataclass(frozen=True, kw_only=True)
class SetMethod:
    """Each of `max_mafs` defines rare. A variant's weight is the Beta density with shape `beta` at its frequency.

    SKAT and SKAT-O pool the variants of at most `pool_mac` alleles: by default 10 if a binary trait is unbalanced,
    and otherwise none. `permutations` is the most that aggu makes for one set.
    """

    tests: tuple[str, ...] = ("burden", "skat", "skato")
    max_mafs: tuple[float, ...] = (0.01,)
    beta: tuple[float, float] = (1.0, 25.0)
    pool_mac: float | None = None
    permutations: int = 100_000
    seed: int = 1

    def __post_init__(self) -> None:
        object.__setattr__(self, "tests", tuple(dict.fromkeys(self.tests)))
        object.__setattr__(self, "max_mafs", tuple(dict.fromkeys(self.max_mafs)))
        if not self.tests or not set(self.tests) <= set(TESTS):
            raise InputError(f"--test {','.join(self.tests)}: choose from {', '.join(TESTS)}.")
        if not self.max_mafs or not all(0 < limit <= 0.5 for limit in self.max_mafs):
            raise InputError("--max-maf needs frequencies above 0 and at most 0.5.")
        if len(self.beta) != 2 or not all(0 < value <= 1000 for value in self.beta):
            raise InputError("--beta-weights needs two numbers above 0 and at most 1000, as in 1,25.")
        if self.permutations < 1 or not (self.pool_mac or 0) >= 0:
            raise InputError("--perm must be at least 1, and --pool-mac at least 0.")

    @property
    def uses_common(self) -> bool:
        return any(test in WITH_COMMON_VARIANTS for test in self.tests)

    @property
    def highest_frequency(self) -> float:
        """Of the variants that any of the tests reads."""
        return 0.5 if self.uses_common else max(self.max_mafs)
