import shutil
from pathlib import Path

from gpuperf.sweep.steps import report

report(snakemake.wildcards.run, snakemake.log[0])
(gallery := Path(snakemake.output.gallery)).mkdir(exist_ok=True)
for figure in gallery.with_name("figures").glob("*.svg"):
    shutil.copy(figure, gallery)
