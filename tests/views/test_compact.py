"""Smaller files hold the same figures and the same results."""

import io
import re
from urllib.parse import unquote
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from PIL import Image

import gpuperf
from gpuperf.store import rows
from gpuperf.views import compact
from tests.report.test_figures import REFERENCE

AWKWARD = '" id="x" style="y"><g> &amp; 100% url(#z) -->'


@pytest.fixture(scope="module")
def figure():
    keys = {"filter": {"contender": [0, 1, 11]}, "labels": {"naive": AWKWARD}}
    return gpuperf.figure(gpuperf.load_runs(REFERENCE), "sgemm", **keys)


def saved(figure, form):
    figure.savefig(buffer := io.BytesIO(), format=form, dpi=200)
    return buffer.getvalue()


def marks(svg):
    """Each thing drawn, with its style and the outline that it refers to."""
    root = ElementTree.fromstring(svg)
    classes = dict(re.findall(r"\.(\w+)\{(.*?)\}", root.find(".//{*}style").text))
    outlines = {f"#{one.get('id')}": one.get("d") for one in root.iterfind(".//{*}path")}
    return [
        (
            one.get("d") or outlines.get(one.get("{http://www.w3.org/1999/xlink}href")),
            one.get("style") or classes.get(one.get("class")),
        )
        for one in root.iter()
        if one.tag.endswith(("}path", "}use"))
    ]


def test_a_smaller_svg_draws_the_same_marks(figure):
    whole = saved(figure, "svg")
    small = compact.svg(whole)
    assert marks(small) == marks(whole)
    assert len(small) < 0.75 * len(whole)


def test_an_svg_as_a_url_is_safe_in_an_attribute(figure):
    small = compact.svg(saved(figure, "svg"))
    url = compact.svg_url(small)
    assert not set(url) & set('"&#\n')
    assert len(marks(unquote(url.partition(",")[2]))) == len(marks(small))


def test_a_palette_png_keeps_its_colours_and_its_size_on_paper(figure):
    whole = saved(figure, "png")
    small = compact.png(whole)
    before, after = (Image.open(io.BytesIO(data)) for data in (whole, small))
    change = abs(np.asarray(before.convert("RGB"), int) - np.asarray(after.convert("RGB"), int))
    assert (change[0, 0].max(), after.info["dpi"]) == (0, before.info["dpi"])
    assert change.mean() < 0.5
    assert len(small) < 0.6 * len(whole)


def test_a_result_file_reads_as_one_with_parquets_defaults_does(tmp_path):
    table = rows.read(min((REFERENCE / "batched_gemm").iterdir()))
    rows.write(tmp_path / "ours", table)
    pq.write_table(table, tmp_path / "plain")
    assert rows.read(tmp_path / "ours").equals(table)
    pd.testing.assert_frame_equal(*(pd.read_parquet(tmp_path / x) for x in ("ours", "plain")))
    assert (tmp_path / "ours").stat().st_size < 0.75 * (tmp_path / "plain").stat().st_size
