"""The annual report as A4 pages."""

from itertools import zip_longest
from typing import Any

from reportlab.graphics.charts.barcharts import VerticalBarChart
from reportlab.graphics.charts.legends import Legend
from reportlab.graphics.shapes import Drawing
from reportlab.lib import colors
from reportlab.lib.units import mm
from reportlab.platypus import Spacer, Table

from accounting.common import pdf
from accounting.common.pdf import ACCENT, GREY, paragraph
from accounting.reporting.annual.figures import AnnualReport
from accounting.reporting.explorer import days

_ACROSS = 3
_COLOURS = (ACCENT, colors.HexColor("#b9c6d0"))


def as_pdf(report: AnnualReport) -> bytes:
    title = f"Research computing in {report.label}"
    with pdf.LOCK:
        pdf.register()
        story = [
            paragraph(report.issuer, size=11, bold=True, colour=GREY),
            paragraph(title, size=24, bold=True, colour=ACCENT),
            paragraph(f"{report.subject}, {days(report.span)}", size=11, colour=GREY),
            Spacer(0, 5 * mm),
            paragraph(report.summary, size=11),
            Spacer(0, 5 * mm),
        ]
        if report.figures:
            story.append(_tiles(report))
        if report.series:
            story += [*pdf.heading(report.chart_title), _chart(report)]
        for table in report.tables:
            story += [*pdf.heading(table.title), pdf.grid(table, figure_width=22 * mm)]
        story += [*pdf.heading("How to read this"), *(paragraph(note, colour=GREY) for note in report.notes)]
        return pdf.document(story, title=title, author=report.issuer, footer=f"{title} · {report.subject}")


def _tiles(report: AnnualReport) -> Table:
    cells = [
        [
            paragraph(name, colour=GREY),
            paragraph(figure, size=16, bold=True),
            paragraph(before, size=7.5, colour=GREY),
        ]
        for name, figure, before in report.figures
    ]
    style: list[Any] = [("VALIGN", (0, 0), (-1, -1), "TOP"), ("GRID", (0, 0), (-1, -1), 3, colors.white)]
    style += [("BACKGROUND", *[divmod(number, _ACROSS)[::-1]] * 2, pdf.TINT) for number in range(len(cells))]
    style += [(f"{side}PADDING", (0, 0), (-1, -1), 7) for side in ("TOP", "BOTTOM")]
    rows = zip_longest(*[iter(cells)] * _ACROSS, fillvalue="")
    return Table(list(map(list, rows)), [pdf.WIDTH / _ACROSS] * _ACROSS, style=style)


def _chart(report: AnnualReport) -> Drawing:
    drawing = Drawing(pdf.WIDTH, 55 * mm, initialFontName=pdf.REGULAR)
    bars, legend = VerticalBarChart(), Legend()
    bars.x, bars.y, bars.width, bars.height = 16 * mm, 12 * mm, pdf.WIDTH - 16 * mm, 41 * mm
    bars.data, bars.categoryAxis.categoryNames = list(report.series.values()), report.months
    bars.valueAxis.valueMin, bars.valueAxis.labelTextFormat = 0, lambda value: f"{value:,.10g}"
    bars.valueAxis.visibleGrid, bars.valueAxis.gridStrokeColor = True, pdf.RULE
    for axis in (bars.valueAxis, bars.categoryAxis):
        axis.strokeColor, axis.labels.fontName, axis.labels.fontSize = pdf.RULE, pdf.REGULAR, 8
    for number, colour in enumerate(_COLOURS):
        bars.bars[number].fillColor, bars.bars[number].strokeColor = colour, None
    legend.colorNamePairs = list(zip(_COLOURS, report.series, strict=False))
    legend.x, legend.y, legend.columnMaximum, legend.alignment = 16 * mm, 4 * mm, 1, "right"
    legend.fontName, legend.fontSize, legend.strokeColor = pdf.REGULAR, 8, None
    drawing.add(bars)
    drawing.add(legend)
    return drawing
