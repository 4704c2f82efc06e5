"""A figure as the bytes of an SVG, PDF or PNG file, which bear basisfit's mark."""

import io

from matplotlib.backends.backend_pdf import PdfPages

from basisfit.plot.fits.kinds import Drawing
from basisfit.plot.fits.points import Points
from basisfit.plot.fits.sheet import PRINT_DPI, PaperFigure, paper_style
from basisfit.plot.style import NO_METADATA, svg_address

# Within a vector file, a crowd of points is a picture of so many dots per inch.
_EMBEDDED_DPI = 300
# A sheet of very many panels gets fewer, so that any viewer can open it.
_MAX_PIXELS = 40e6
# On a web page, more points than these are smaller as a picture, of so many dots per inch.
_MAX_VECTOR_POINTS_ON_PAGE = 300
_PAGE_DPI = 220


def file_bytes(drawing: Drawing, ending: str, mark: str) -> bytes:
    """Return the file for an ending such as ".svg". It names `mark` as its maker, and no date."""
    stream = io.BytesIO()
    with paper_style():
        if ending == ".pdf":
            with PdfPages(stream, metadata={"Creator": mark, "CreationDate": None}) as document:
                for page in drawing.pages():
                    document.savefig(page, dpi=_EMBEDDED_DPI)
        elif ending == ".svg":
            metadata = {"Creator": mark, "Date": None}
            drawing.figure().savefig(stream, format="svg", dpi=_EMBEDDED_DPI, metadata=metadata)
        else:
            figure = drawing.figure()
            dpi = min(PRINT_DPI, (_MAX_PIXELS / figure.get_size_inches().prod()) ** 0.5)
            figure.savefig(stream, format="png", dpi=dpi, metadata={"Software": mark})
    return stream.getvalue()


def image_address(figure: PaperFigure) -> str:
    """Return a figure as the address of an inline image, for a web page."""
    for points in figure.findobj(Points):
        if len(points.rows) > _MAX_VECTOR_POINTS_ON_PAGE:
            points.set_rasterized(True)
    stream = io.BytesIO()
    figure.savefig(stream, format="svg", dpi=_PAGE_DPI, metadata=NO_METADATA)
    return svg_address(stream.getvalue())
