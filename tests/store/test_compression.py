import pandas as pd
import pyarrow.parquet as pq

from gpuperf.store import rows
from tests.helpers import ROOT


def test_a_result_file_reads_as_one_with_parquets_defaults_does(tmp_path):
    table = rows.read(min((ROOT / "reports/reference/results" / "batched_gemm").iterdir()))
    rows.write(tmp_path / "ours", table)
    pq.write_table(table, tmp_path / "plain")
    assert rows.read(tmp_path / "ours").equals(table)
    pd.testing.assert_frame_equal(*(pd.read_parquet(tmp_path / x) for x in ("ours", "plain")))
    assert (tmp_path / "ours").stat().st_size < 0.75 * (tmp_path / "plain").stat().st_size
