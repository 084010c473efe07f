"""Models and ridge fits over Ray Data. This package needs `pip install ridgeline[ray]`.

model = SharedModel("model.onnx")
dataset.map_batches(Predictor, fn_constructor_args=[model], batch_size=64, num_cpus=2)
"""

from importlib.util import find_spec

if find_spec("ray") is None:
    raise ModuleNotFoundError(
        "ridgeline.ray needs Ray; run `pip install 'ridgeline[ray]'`", name="ray"
    )

from ridgeline.ray._columns import Batch
from ridgeline.ray._model import SharedModel
from ridgeline.ray._predictor import Predictor
from ridgeline.ray._ridge import accumulate, fit_ridge

__all__ = ["Batch", "Predictor", "SharedModel", "accumulate", "fit_ridge"]
