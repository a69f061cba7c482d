"""The outcome of a check."""

import dataclasses

import numpy as np

THRESHOLD = 20.0


@dataclasses.dataclass
class Report:
    """The measured ratios, each the worst of its batch, and the clauses that were broken."""

    ratios: dict[str, float] = dataclasses.field(default_factory=dict)
    violations: list[str] = dataclasses.field(default_factory=list)
    # A residual passed only because balancing spoils LAPACK's too. The contract then also asks
    # that balance=False meets the bound.
    spoiled_by_balancing: bool = False

    @property
    def residual(self) -> float:
        """The worst residual; without vectors, the error of the values or of their sum."""
        residuals = [value for name, value in self.ratios.items() if name.endswith("residual")]
        return float(np.max(residuals or [self.worst]))

    @property
    def worst(self) -> float:
        """The largest of the ratios that measure an error."""
        errors = [value for name, value in self.ratios.items() if "dependence" not in name]
        return float(np.max(errors, initial=0))

    def bound(self, name: str, ratio: float, limit: float = THRESHOLD) -> None:
        self.ratios[name] = ratio
        self.expect(ratio <= limit, f"{name} is {ratio:.3g}, over {limit:.3g}")

    def expect(self, holds: object, violation: str) -> bool:
        if not holds:
            self.violations.append(violation)
        return bool(holds)

    def require(self) -> "Report":
        if self.violations:
            raise AssertionError("; ".join(self.violations))
        return self
