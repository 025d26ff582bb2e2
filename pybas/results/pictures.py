"""The pictures of a fit. `pybas.plots` draws them, and is imported on first use."""

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any

from pybas._typing import FloatArray

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.colors import Colormap


class FitPictures:
    """Each method draws on the axes given or in a new figure, returns them, and shows nothing."""

    def plot(
        self: Any,
        which: int | str | Iterable[int | str] = (1, 2, 3, 4),
        *,
        caption: str | Sequence[str] | None = None,
        panel: "Callable[[Axes, FloatArray, FloatArray], object] | None" = None,
        sub_caption: str | None = None,
        main: str = "",
        ask: bool = False,
        col_in: Any = None,
        col_ex: Any = None,
        col_pch: Any = None,
        cex_lab: float = 1.0,
        id_n: int | None = 3,
        labels_id: Iterable[object] | None = None,
        cex_id: float = 0.75,
        add_smooth: bool = True,
        label_pos: int | Sequence[int] = (4, 2),
        subset: str | int | Iterable[str | int] | None = None,
        drop_always_included: bool = False,
        horizontal: bool | None = None,
        ax: "Axes | Iterable[Axes] | None" = None,
    ) -> Any:
        """Draw the residuals, the models' probabilities and sizes, and the inclusion probabilities.

        Args:
            which: Panels, by BAS's numbers 1 to 4 or by name: "residuals" (on the scale of the
                response), "probabilities", "complexity" and "inclusion".
            caption: Titles: one, one for each panel drawn, or four by panel number.
            panel: A function of (ax, fitted, residuals) that draws the residuals instead.
            sub_caption: A line under the figure.
            main: The figure's title.
            ask: Accepted for BAS's sake; the panels share one figure.
            col_in: The colour of inclusion probabilities above one half: any of matplotlib's, or
                a number in R's palette.
            col_ex: That of the others.
            col_pch: That of the points.
            cex_lab: The size of the axes' labels, relative to the default font.
            id_n: How many of the largest residuals and marginal likelihoods to name.
            labels_id: A name for each row; by default the data's index.
            cex_id: The relative size of these names.
            add_smooth: Whether to draw a LOWESS curve through the residuals.
            label_pos: Where a row's name goes in the left and in the right half: 1 is below,
                2 left, 3 above and 4 right.
            subset: Names or 0-based positions of the columns to show. By default all or, if there
                are over 60, the 30 most probable.
            drop_always_included: Whether to leave out the intercept and `include_always`.
            horizontal: Whether the columns' names run down the side. By default, if they are long.
            ax: One matplotlib `Axes` for each panel.

        Returns:
            The `Axes` if `which` is one number or name, and otherwise a flat array of them.
        """
        options = _options(locals(), "ask")
        from pybas.plots.overview import plot_fit

        return plot_fit(self, **options)

    def image(
        self: Any,
        top_models: int = 20,
        *,
        intensity: bool = True,
        prob: bool = True,
        log: bool = True,
        rotate: bool | None = None,
        color: "str | Colormap" = "rainbow",
        subset: str | int | Iterable[str | int] | None = None,
        drop_always_included: bool = False,
        offset: float = 0.75,
        digits: int = 3,
        vlas: int | None = None,
        plas: int = 1,
        rlas: int = 1,
        ax: "Axes | None" = None,
    ) -> "Axes":
        """Draw the most probable models as bands, with a coloured cell for each column they hold.

        Args:
            top_models: How many models.
            intensity: Whether the colour shows a model's log odds against the last one drawn.
            prob: Whether the width of its band does too.
            log: If False, colour and width show its probability instead.
            rotate: Whether the columns' names run along the foot. By default, unless they are long.
            color: "rainbow" (viridis), "blackandwhite", or any matplotlib colormap.
            subset: As in `plot`.
            drop_always_included: As in `plot`.
            offset: The lightness, from 0 to 1, of the last model under "blackandwhite".
            digits: The most decimal places on the colour bar.
            vlas: The direction of the columns' names, as R's `las`: 0 is along the axis,
                1 horizontal, 2 across the axis and 3 vertical. By default, whatever fits.
            plas: That of the numbers on the colour bar.
            rlas: That of the ranks.
            ax: Where to draw.
        """
        options = _options(locals())
        from pybas.plots.image import plot_image

        return plot_image(self, **options)

    def diagnostics(
        self: Any,
        type: str | Iterable[str] | None = None,
        *,
        ask: bool = False,
        ax: "Axes | Iterable[Axes] | None" = None,
    ) -> Any:
        """Draw the convergence of a fit's Markov chains.

        Args:
            type: Panels; by default the first four. "pip" and "model" set the chains' frequencies
                against the renormalised probabilities, of columns and of models. "trace" follows
                each chain's log posterior, "running" its estimates of the least certain inclusion
                probabilities, and "size" its model dimension.
            ask: Accepted for BAS's sake; the panels share one figure.
            ax: One matplotlib `Axes` for each panel.

        Returns:
            The `Axes` if `type` is one name, and otherwise a flat array of them.

        Raises:
            ValueError: If the search ran no chain.
        """
        from pybas.plots.diagnostics import plot_diagnostics

        return plot_diagnostics(self, type, ax)


def diagnostics(
    obj: FitPictures,
    type: str | Iterable[str] | None = None,
    *,
    ask: bool = False,
    ax: "Axes | Iterable[Axes] | None" = None,
) -> Any:
    """Draw the convergence of a fit's Markov chains: `obj.diagnostics(type)`."""
    if not isinstance(obj, FitPictures):
        raise TypeError(f"obj must be a result of bas_lm or bas_glm, not {obj.__class__.__name__}")
    return obj.diagnostics(type, ask=ask, ax=ax)


def _options(arguments: dict[str, Any], *unused: str) -> dict[str, Any]:
    return {name: value for name, value in arguments.items() if name not in ("self", *unused)}
