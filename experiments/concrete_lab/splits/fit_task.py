"""Training and test subsets as job arguments."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from concrete_lab.data.dataset import Dataset
from concrete_lab.splits.folds import InnerSplitter
from concrete_lab.utils.array_types import IntArray
from concrete_lab.utils.hashing import hash_values


@dataclass(frozen=True, eq=False)
class DatasetSubset:
    """The rows of `data` at `indices`. A job receives this argument as a `Dataset`."""

    data: Dataset
    indices: IntArray

    @classmethod
    def from_dataset(cls, data: Dataset) -> DatasetSubset:
        return cls(data, np.arange(len(data), dtype=np.int32))

    def __len__(self) -> int:
        return len(self.indices)

    @cached_property
    def key(self) -> str:
        return hash_values(self.data.key, self.indices)

    def take(self, indices: IntArray) -> DatasetSubset:
        return DatasetSubset(self.data, self.indices[indices])

    def to_dataset(self) -> Dataset:
        return self.data.take(self.indices)


@dataclass(frozen=True, eq=False)
class FitTask:
    train: DatasetSubset
    test: DatasetSubset
    cv: InnerSplitter
    _inner_task_cache: dict[tuple[int, InnerSplitter], list[FitTask]] = field(
        default_factory=dict, init=False, repr=False
    )

    @classmethod
    def from_dataset(cls, data: Dataset, cv: InnerSplitter) -> FitTask:
        """Return a task that trains on all of `data` and has an empty test set."""
        return cls(DatasetSubset.from_dataset(data), DatasetSubset(data, np.arange(0)), cv)

    def get_inner_tasks(self, fold_count: int, cv: InnerSplitter | None = None) -> list[FitTask]:
        """Return the cached inner folds of the training rows, split by `cv` (default: `self.cv`)."""
        cv = cv or self.cv
        if (fold_count, cv) not in self._inner_task_cache:
            self._inner_task_cache[fold_count, cv] = [
                FitTask(self.train.take(fold.train), self.train.take(fold.test), self.cv)
                for fold in cv.make_folds(self.train.to_dataset(), fold_count)
            ]
        return self._inner_task_cache[fold_count, cv]
