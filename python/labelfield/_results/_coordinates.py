"""Results as xarray datasets, on the coordinates of the input."""

import sys
from typing import TYPE_CHECKING, Any, TypeVar

from .._input import _checks

if TYPE_CHECKING:
    import xarray

Result = TypeVar("Result", bound="Located")


class Located:
    """A result whose arrays lie on the input's grid, as its `valid` does."""

    def to_xarray(self) -> "xarray.Dataset":
        """Gather the arrays in a dataset. It needs the ``xarray`` extra.

        Returns
        -------
        xarray.Dataset
            On the input's axes and coordinates, if that was an xarray.
        """
        _checks.installed("xarray", "xarray")
        import xarray

        values = self._arrays()
        values["valid"] = self.valid  # type: ignore[attr-defined]
        axes, coordinates = vars(self).get("_grid", (("z", "y", "x")[-values["valid"].ndim :], {}))
        arrays = {
            name: ((*axes, "component")[: array.ndim], array)
            for name, array in values.items()
            if hasattr(array, "ndim")
        }
        components = {"component": list("uvw"[: len(axes)])} if "flow" in arrays else {}
        return xarray.Dataset(arrays, coordinates | components)

    def _arrays(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}


def located(result: Result, *inputs: object) -> Result:
    """The result, with the coordinates of the first of these that is an xarray."""
    # Nobody has one unless the module is loaded, and loading it is slow.
    if xarray := sys.modules.get("xarray"):
        for source in [each for each in inputs if isinstance(each, xarray.DataArray)][:1]:
            axes = source.dims[: result.valid.ndim]  # type: ignore[attr-defined]
            on_grid = {name: each for name, each in source.coords.items() if set(each.dims) <= set(axes)}
            # Plain values, so that a pickle does not depend on xarray's classes.
            coordinates = {
                name: (each.dims, each.to_numpy(), dict(each.attrs)) for name, each in on_grid.items()
            }
            vars(result)["_grid"] = axes, coordinates
    return result


def located_like(result: Result, other: Located) -> Result:
    vars(result).update({name: value for name, value in vars(other).items() if name == "_grid"})
    return result
