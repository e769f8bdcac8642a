"""Stepwise term selection. Projection ranks all candidates at once; inner folds validate each change."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from concrete_lab.models.estimators.polynomial.terms import CandidateTerms, Monomial, evaluate_term
from concrete_lab.splits.folds import Split
from concrete_lab.utils.array_types import FloatArray

MAX_ENTRY_PROPOSALS = 20  # the search stops if none of this many top-ranked entries is accepted
MAX_EXCHANGE_PROPOSALS = 3
MAX_STEPS_PER_TERM = 8
COLLINEARITY_TOLERANCE = 1e-9  # minimum fraction of a candidate's squared norm outside the model
EXACT_FIT_TOLERANCE = 1e-20  # relative to the target's sum of squares; less is rounding error
# Each degree of a term costs this much t² in the ranking, as a parameter does in AIC. Many of the thousands
# of candidates fit almost equally, and lower degrees generalize better.
DEGREE_PENALTY = 2.0
MIN_RELATIVE_GAIN = 1e-3  # in the inner-fold RMSE

TermIndices = tuple[int, ...]  # sorted indices into `CandidateTerms`


@dataclass(frozen=True)
class LeastSquaresFit:
    """A least squares fit of the intercept and the selected terms."""

    term_indices: TermIndices
    r_inverse: FloatArray  # from the QR decomposition of the design matrix
    projected_target: FloatArray  # the target's coordinates in Q
    variance: float  # of the residuals
    degrees_of_freedom: int

    @property
    def coefficients(self) -> FloatArray:
        return self.r_inverse @ self.projected_target

    @property
    def term_directions(self) -> FloatArray:
        """For each term, the unit vector in Q's coordinates that is orthogonal to all other terms."""
        return self.r_inverse[1:] / np.linalg.norm(self.r_inverse[1:], axis=1, keepdims=True)

    @property
    def t_statistics(self) -> FloatArray:
        return self.term_directions @ self.projected_target / np.sqrt(self.variance)


class StepwiseSearch:
    def __init__(
        self,
        matrix: FloatArray,
        target: FloatArray,
        candidates: CandidateTerms,
        folds: Sequence[Split],
        significance: float,
    ) -> None:
        self.matrix, self.target, self.candidates, self.folds = matrix, target, candidates, folds
        self.significance = significance
        self.squared_norms, self.target_products = candidates.compute_squared_norms(), candidates.dot(target)
        self.intercept_products = candidates.dot(np.ones(len(target)))
        self.term_products: dict[int, FloatArray] = {}  # of a selected term with every candidate
        self.degree_penalties = np.exp(DEGREE_PENALTY * candidates.degrees / len(target))
        self.min_variance = EXACT_FIT_TOLERANCE * float(target @ target) or 1.0

    def select_terms(self, max_terms: int) -> tuple[list[Monomial], LeastSquaresFit]:
        fit, rmse, visited = self._fit_terms(()), self._compute_cv_rmse(()), {TermIndices(())}
        for _ in range(MAX_STEPS_PER_TERM * max_terms):
            for term_indices in self._propose_changes(fit, max_terms):
                if term_indices in visited:
                    continue
                pruned = self._prune_insignificant(term_indices)
                if pruned.term_indices in visited:
                    continue
                visited |= {term_indices, pruned.term_indices}
                proposed_rmse = self._compute_cv_rmse(pruned.term_indices)
                if proposed_rmse < rmse * (1 - MIN_RELATIVE_GAIN):
                    fit, rmse = pruned, proposed_rmse
                    break
            else:
                break
        return [self.candidates[index] for index in fit.term_indices], fit

    def _propose_changes(self, fit: LeastSquaresFit, max_terms: int) -> Iterator[TermIndices]:
        """Yield exchanges of one term for a better one, then significant additions, best first."""
        if fit.variance <= self.min_variance or not len(self.candidates):
            return
        self.term_products = {index: self._get_term_products(index) for index in fit.term_indices}
        projections = fit.r_inverse.T @ np.array([self.intercept_products, *self.term_products.values()])
        orthogonal_norms = self.squared_norms - np.einsum("ij,ij->j", projections, projections)
        residual_products = self.target_products - fit.projected_target @ projections

        selected, rss = fit.term_indices, fit.variance * fit.degrees_of_freedom
        exchanges = []
        for old_index, direction in zip(selected, fit.term_directions, strict=True):
            components, target_component = direction @ projections, direction @ fit.projected_target
            products = residual_products + components * target_component
            gains = self._compute_gains(products, orthogonal_norms + components**2)
            penalized_rss = self._compute_penalized_rss(rss + target_component**2, gains)
            penalized_rss /= self.degree_penalties[old_index]
            new_index = int(penalized_rss.argmin())
            if penalized_rss[new_index] < rss and new_index not in selected:
                exchanges.append((penalized_rss[new_index], old_index, new_index))
        for _, old_index, new_index in sorted(exchanges)[:MAX_EXCHANGE_PROPOSALS]:
            yield tuple(sorted({*selected, new_index} - {old_index}))

        if len(selected) < max_terms and fit.degrees_of_freedom > 2:
            gains = self._compute_gains(residual_products, orthogonal_norms)
            degrees_of_freedom = fit.degrees_of_freedom - 1
            critical_t = _compute_critical_t(degrees_of_freedom, self.significance)
            remaining_rss: FloatArray = np.maximum(rss - gains, 0)
            significant = np.flatnonzero(gains * degrees_of_freedom > critical_t**2 * remaining_rss)
            order = np.argsort(self._compute_penalized_rss(rss, gains)[significant], kind="stable")
            for index in significant[order[:MAX_ENTRY_PROPOSALS]].tolist():
                yield tuple(sorted({*selected, index}))

    def _compute_penalized_rss(self, rss: float, gains: FloatArray) -> FloatArray:
        """Return the residual sum of squares after adding each candidate, times its degree penalty."""
        # Rounding makes identical columns tie, so that the one with the fewest factors ranks first.
        fractions = np.round(np.maximum(1 - gains / rss, 1e-9), 9)
        return np.where(gains > 0, rss * fractions * self.degree_penalties, np.inf)

    def _compute_gains(self, residual_products: FloatArray, orthogonal_norms: FloatArray) -> FloatArray:
        """Return each candidate's reduction of the residual sum of squares, which is monotonic in its t²."""
        is_independent = orthogonal_norms > COLLINEARITY_TOLERANCE * self.squared_norms
        return residual_products**2 / np.where(is_independent, orthogonal_norms, np.inf)

    def _get_term_products(self, index: int) -> FloatArray:
        if index in self.term_products:
            return self.term_products[index]
        return self.candidates.dot(evaluate_term(self.candidates[index], self.matrix))

    def _build_design_matrix(self, term_indices: TermIndices) -> FloatArray:
        terms = [(), *(self.candidates[index] for index in term_indices)]
        return np.array([evaluate_term(term, self.matrix) for term in terms]).T

    def _fit_terms(self, term_indices: TermIndices) -> LeastSquaresFit:
        augmented = np.column_stack([self._build_design_matrix(term_indices), self.target])
        r_factor = np.asarray(np.linalg.qr(augmented, mode="r"))
        rank = len(term_indices) + 1
        degrees_of_freedom = len(self.target) - rank
        variance = max((r_factor[rank:, rank] ** 2).sum() / max(degrees_of_freedom, 1), self.min_variance)
        r_inverse = np.linalg.inv(r_factor[:rank, :rank])
        return LeastSquaresFit(term_indices, r_inverse, r_factor[:rank, rank], variance, degrees_of_freedom)

    def _prune_insignificant(self, term_indices: TermIndices) -> LeastSquaresFit:
        fit = self._fit_terms(term_indices)
        while fit.term_indices:
            absolute_t = np.abs(fit.t_statistics)
            if not absolute_t.min() < _compute_critical_t(fit.degrees_of_freedom, self.significance):
                break
            weakest = int(absolute_t.argmin())
            fit = self._fit_terms(fit.term_indices[:weakest] + fit.term_indices[weakest + 1 :])
        return fit

    def _compute_cv_rmse(self, term_indices: TermIndices) -> float:
        design = self._build_design_matrix(term_indices)
        design /= np.linalg.norm(design, axis=0)
        errors = [
            design[fold.test] @ np.linalg.lstsq(design[fold.train], self.target[fold.train])[0]
            - self.target[fold.test]
            for fold in self.folds
        ]
        return float(np.sqrt(np.mean(np.concatenate(errors) ** 2)))


def _compute_critical_t(degrees_of_freedom: int, significance: float) -> float:
    from scipy.special import stdtrit

    return -float(stdtrit(degrees_of_freedom, significance / 2))
