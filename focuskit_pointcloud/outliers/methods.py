"""The outlier methods by name."""

from collections.abc import Callable
from typing import Any

from focuskit.support import registry
from focuskit.support.errors import FocuskitError
from focuskit_pointcloud.outliers.base import Method
from focuskit_pointcloud.outliers.filters import Dror, Dsor, Radius, Sor
from focuskit_pointcloud.outliers.surface import Surface
from focuskit_pointcloud.outliers.sweep import Auto, Sweep

# Those that need nothing but the points.
METHODS: dict[str, Callable[..., Method]] = {
    kind.keyword: kind for kind in (Auto, Surface, Sweep, Sor, Radius, Dror, Dsor)
}


def build_method(
    method: str | Method, model: Any = "default", up: str = "y", seed: int = 0, device: str = "auto"
) -> Method:
    """The method itself, or the one that `NAME[:NUMBER...]` or `module:name` names. The rest is for `feature-sum`."""

    def feature_sum() -> Method:
        from focuskit.loading import open_model
        from focuskit_pointcloud.outliers.feature_sum import FeatureSum

        return FeatureSum(open_model(model, device), up, seed)

    known = METHODS | {"feature-sum": feature_sum}
    built = registry.build("method", method, known) if isinstance(method, str) else method
    if not isinstance(built, Method):
        raise FocuskitError(f"{method} is not an instance of focuskit_pointcloud.outliers.Method")
    return built
