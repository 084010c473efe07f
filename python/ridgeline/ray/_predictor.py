"""The callable class for `Dataset.map_batches`."""

from collections.abc import Mapping

import numpy as np

from ridgeline import InputError
from ridgeline.ray._columns import Batch, dense_column
from ridgeline.ray._model import SharedModel


class Predictor:
    """Runs a model on each batch, and replaces the columns that it read with its outputs.

    It keeps nothing between batches, so Ray can give a dead actor's batches to another. Override
    `preprocess` and `postprocess` to tokenize or pool inside the same actor.

    Args:
        model: Made in the driver.
        columns: The column of each input whose name is not the column's.

    Attributes:
        session: This actor's `Session`.
    """

    def __init__(self, model: SharedModel, columns: Mapping[str, str] | None = None) -> None:
        if not isinstance(model, SharedModel):
            raise InputError(
                f"a Predictor takes a SharedModel, not {type(model).__name__}; "
                "make one in the driver, with SharedModel(path)"
            )
        self.session = model.open()
        self._inputs = {
            info.name: info for info in self.session.inputs + self.session.overridable_inputs
        }
        for name in columns or ():
            if name not in self._inputs:
                known = ", ".join(map(repr, self._inputs))
                raise InputError(f"there is no input '{name}'. The inputs are {known}")
        self._columns = {info.name: info.name for info in self.session.inputs if not info.optional}
        self._columns.update(columns or {})

    def __call__(self, batch: Batch) -> Batch:
        inputs = self.preprocess(batch)
        return self.postprocess(batch, inputs, self.session.run(inputs))

    def preprocess(self, batch: Batch) -> Batch:
        """The model's inputs. A column is widened to its input's type where that loses nothing."""
        inputs = {}
        for name, source in self._columns.items():
            column, wanted = dense_column(batch, source), self._inputs[name].dtype
            widens = isinstance(wanted, np.dtype) and np.can_cast(column.dtype, wanted)
            inputs[name] = column.astype(wanted, copy=False) if widens else column
        return inputs

    def postprocess(self, batch: Batch, inputs: Batch, outputs: Batch) -> Batch:
        """The new batch: the columns that were not read, and one for each output."""
        rows = len(batch[next(iter(batch))])
        read = set(self._columns.values())
        kept = {name: np.asarray(column) for name, column in batch.items() if name not in read}
        for name, output in outputs.items():
            if name in kept:
                raise InputError(f"output '{name}' would replace a column; rename that column")
            if np.shape(output)[:1] != (rows,):
                raise InputError(
                    f"output '{name}' has the shape {list(np.shape(output))} for {rows} rows; "
                    "leave it out of SharedModel's `outputs`, or override postprocess()"
                )
        return kept | outputs
