import json
import re

import jsonschema
import pytest
import yaml

from gpuperf.core.device import DeviceInfo
from gpuperf.core.errors import UsageError
from gpuperf.sweep.config import load
from gpuperf.sweep.planning import file_stem, plan_jobs
from tests.helpers import DATA, ROOT, gpuperf

GPU = DeviceInfo("cuda", "stand-in")
CLEAN = """\
repeats: 2
sweep:
  - operation: geqrf
    dtype: [float64]
    sizes: [1024x128, 1000, 4096]
    contenders: [cusolver]
"""


def plan(tmp_path, text, encoding="utf-8"):
    (file := tmp_path / "mine.yaml").write_bytes(text.encode(encoding))
    return [file_stem(job) for job in plan_jobs(load.load([load.read_layer(file)]), GPU)]


@pytest.mark.parametrize(
    ("clean", "typed"),
    [
        ("repeats", "\ufeffrepeats"),
        ("\n", "\r\n"),
        (": ", ":\u00a0"),
        ("repeats: 2", "Repeats: '2'"),
        ("repeats: 2", "repeats: 2.0"),
        ("operation: geqrf", "OPERATION: GeQRF"),
        ("[cusolver]", "cuSOLVER"),
        *(("[float64]", name) for name in ("fp64", "Double", "[F64, float64]")),
        *(
            ("1024x128", size)
            for size in ("1024 x 128", "1024X128", "[1024, 128]", "1024\u00d7128")
        ),
        *(("1000,", size) for size in ("1e3,", "1.0E+3,", "'1000',", "1000, 1000x1000, 1e3,")),
        ("4096", "4_096"),
    ],
)
def test_a_config_as_people_type_it_gives_the_clean_files_jobs(tmp_path, clean, typed):
    assert plan(tmp_path, CLEAN.replace(clean, typed)) == plan(tmp_path, CLEAN)


def test_utf16_is_read(tmp_path):
    assert plan(tmp_path, CLEAN, "utf-16") == plan(tmp_path, CLEAN)


def sweep(keys):
    return f"sweep: [{{operation: sgemm, {keys}}}]"


def contender(keys):
    return sweep("sizes: 8") + f"\ncontenders: [{{name: k, operation: sgemm, {keys}}}]"


KERNEL = f"cuda: {ROOT}/examples/strips.cu, block: 1"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("- 1", "does not hold"),
        ("sweep:\n\t- a", "line 2.*tabs"),
        ("repeats: 1\nrepeats: 2", "line 2: the key `repeats` is given twice"),
        ("repeats: 1\nRepeats: 2", "`repeats` is given twice"),
        ("repeat: 1", "unknown key 'repeat'; did you mean 'repeats'"),
        ("sweep: []", "sweep: it is empty"),
        ("sweep:", "sweep: it is empty"),
        ("sweep: [{operation: sgem, sizes: 8}]", r"sweep\[0\].operation.*did you mean 'sgemm'"),
        ("sweep: [{operation: sgemm}]", r"sweep\[0\]: sizes: this key is missing"),
        (sweep("size: 8"), "did you mean 'sizes'"),
        (sweep("sizes: 0"), "sizes: found 0, but it must be from 1"),
        (sweep("sizes: 2.5"), "sizes: found 2.5 where a whole number"),
        (sweep("sizes: '1,024'"), "'1,024' is ambiguous"),
        (sweep("sizes: [1,024]"), "'024' is ambiguous"),
        (sweep("sizes: 2.000"), "'2.000' is ambiguous"),
        (sweep("sizes: 1e999999999"), "finite number"),
        (sweep("sizes: {start: 1, Start: 2, stop: 4, step: 1}"), "given twice"),
        (sweep("sizes: 8") + "\ntargets: [a, b, a]", "two are named 'a'"),
        (
            sweep("sizes: 8") + "\nreport: {tables: [&t {name: t, operation: sgemm}, *t]}",
            "two have the name 't'",
        ),
        (sweep("sizes: 8x8"), "takes N or MxNxK"),
        (sweep("sizes: {start: 9, stop: 1, step: 1}"), "range is empty"),
        (sweep("sizes: 8, dtype: double"), "does not take float64"),
        (sweep("sizes: 8, batch: 4"), "sgemm has no axis `batch`"),
        (sweep("sizes: 8, alpha: .nan"), "alpha: found"),
        (sweep("sizes: 8, trans: NX"), "N, T or C"),
        (sweep("sizes: 8, contenders: navie"), r"sweep\[0\]: contenders.*did you mean 'naive'"),
        (sweep("sizes: {start: 1, stop: 1e9, step: 1}"), "limit is 100,000 jobs"),
        (sweep("sizes: {start: 1, stop: 6e4, step: 1}, beta: [0, 1]"), "120,000 jobs"),
        (sweep("sizes: 8") + "\nrun: ../x", "run: found '../x'"),
        (sweep("sizes: 8") + "\ndevice: cdua", "did you mean 'cuda'"),
        (sweep("sizes: 8") + "\ntimeout_s: 0", "timeout_s: .*greater than 0"),
        (contender("python: nowhere.py:f"), r"contenders\[0\]: python: nowhere.py is not a file"),
        (contender("python: mine.py"), "FILE.py:FUNCTION"),
        (contender("plain: true"), "exactly one of"),
        (contender(f"python: '{DATA}/contenders.py:honest', grid: 1"), "for `cuda` contenders"),
        (contender(KERNEL), "grid: give 1 to 3 sides"),
        (contender(f"{KERNEL}, grid: open(m)"), "grid: 'open.m.' is not allowed"),
        (contender(f"{KERNEL}, grid: 1, parameters: {{A: {[*range(1001)]}}}"), "limit is 1,000"),
        (
            sweep("sizes: 8") + "\nreport: {figures: {name: f, operation: sgemm, y: gflop}}",
            "gflops",
        ),
    ],
)
def test_a_bad_config_names_the_file_and_the_cause(tmp_path, text, message):
    with pytest.raises(UsageError) as raised:
        plan(tmp_path, text)
    assert re.search(f"mine.yaml.*{message}", str(raised.value)), raised.value


def test_an_error_names_the_layer_that_it_is_in():
    layers = [load.Layer("a.yaml", yaml.safe_load(CLEAN)), load.Layer("b.yaml", {"repeats": 0})]
    with pytest.raises(UsageError, match=r"^b\.yaml: repeats"):
        load.load(layers)


def test_yaml_may_cut_an_expression_at_its_commas(tmp_path):
    (file := tmp_path / "c.yaml").write_text(contender(f"{KERNEL}, grid: [ceil_div(m, 32), n]"))
    assert load.load([load.read_layer(file)]).config.contenders[0].grid == ("ceil_div(m, 32)", "n")


SHIPPED = [ROOT / "config.yaml", ROOT / "examples/config.yaml", *sorted(load.PRESETS.iterdir())]


@pytest.mark.parametrize("file", SHIPPED, ids=lambda file: file.stem)
def test_shipped_configs_fit_the_published_schema_and_survive_the_manifest(file):
    schema = json.loads((ROOT / "docs/config.schema.json").read_text())
    jsonschema.validate(yaml.safe_load(file.read_text()), schema)
    config = load.load([load.read_layer(SHIPPED[0]), load.read_layer(file)]).config
    stored = json.loads(config.model_dump_json(exclude_defaults=True))
    assert load.load([load.Layer("manifest.json", stored)]).config == config


def test_the_published_schema_is_the_models_and_rejects_unknown_keys():
    schema = json.loads((ROOT / "docs/config.schema.json").read_text())
    assert schema == json.loads(gpuperf("schema").stdout), "run: gpuperf schema"
    jsonschema.validate({"sweep": {"operation": "SGEMM", "sizes": 3}, "contenders": None}, schema)
    for bad in ({"repeat": 1}, {"repeats": 0}, {"sweep": [{"operation": "sgemm"}]}):
        with pytest.raises(jsonschema.ValidationError):
            jsonschema.validate(bad, schema)


def complaints(tmp_path, text):
    with pytest.raises(UsageError) as raised:
        plan(tmp_path, text)
    return str(raised.value).replace(f"{tmp_path}/", "").splitlines()


@pytest.mark.parametrize(
    ("clean", "typed", "line"),
    [
        ("repeats: 2", "Repeats: 0", 1),
        ("geqrf", "geqr", 3),
        ("float64", "float65", 4),
        ("1000", "0", 5),
        ("    sizes: [1024x128, 1000, 4096]\n", "", 3),
        ("cusolver", "cusolve", 6),
        ("[cusolver]", "cusolver\ntiming:\n  budget_s: 1\n  precision: 2", 9),
        ("  - operation: geqrf\n    dtype: [float64]", "    operation: geqrf\n    dtype: x", 4),
        ("[cusolver]", "\x07", 6),
    ],
)
def test_an_error_gives_its_line(tmp_path, clean, typed, line):
    (said,) = complaints(tmp_path, CLEAN.replace(clean, typed))
    assert said.startswith(f"mine.yaml, line {line}: ")


@pytest.mark.parametrize("above", ["", "timing:\n", "sweep:\n- operation: qr\n"])
def test_every_unknown_key_is_named_with_its_line(tmp_path, above):
    keys, indent = ["bogus", "trans", "other"], "  " * bool(above)
    text = above + "".join(f"{indent}{key}: 1\n" for key in keys)
    said = complaints(tmp_path, text + "sweep: {operation: qr, sizes: 8}" * ("sweep" not in above))
    for line, (key, complaint) in enumerate(zip(keys, said, strict=True), above.count("\n") + 1):
        assert re.match(f"mine.yaml, line {line}: .*['`]{key}['`]", complaint)


def test_an_error_in_a_merged_section_names_the_layer_that_set_the_key():
    first = load.Layer("a.yaml", yaml.safe_load(CLEAN) | {"timing": {"precision": 2}})
    with pytest.raises(UsageError, match=r"^a\.yaml: timing\.precision"):
        load.load([first, load.Layer("b.yaml", {"timing": {"budget_s": 1}})])


def nested_aliases(levels, form="[{}]"):
    lines = [f"- &a{n + 1} " + form.format(", ".join([f"*a{n}"] * 9)) for n in range(levels)]
    return "\n".join([sweep("sizes: 8"), "seed:", "- &a0 {x: y}", *lines])


@pytest.mark.parametrize(
    "text", [nested_aliases(12), nested_aliases(12, "{{<<: [{}]}}"), "sweep: &a [*a]"]
)
def test_aliases_past_the_limit_are_refused_unexpanded(tmp_path, text):
    (said,) = complaints(tmp_path, text)
    assert re.match(r"mine.yaml, line \d+: aliases add over 200,000 characters", said)


@pytest.mark.parametrize(
    "text",
    [
        nested_aliases(4),
        "sweep: [&a 1" + ", *a" * 5000 + "]",
        "sweep: [&a {operation: qr, sizes: {start: 1, stop: 1e5, step: 1}}" + ", *a" * 3000 + "]",
    ],
    ids=["a huge value", "many errors", "many ranges"],
)
def test_aliases_within_the_limit_give_a_short_message(tmp_path, text):
    assert len("".join(complaints(tmp_path, text))) < 2000


@pytest.mark.parametrize("name", ["1.10", "007", "1e3", "1_0", "True", "null", "{device}-x"])
def test_a_run_keeps_its_name_as_typed(name):
    for typed in (name, f"'{name}'"):
        assert load.run_name(load.layers([], [f"run={typed}"])) == name


@pytest.mark.parametrize("name", ["null", "{device}"])
def test_a_name_that_yaml_reads_as_no_text_is_refused_with_the_fix(tmp_path, name):
    assert "in quotes" in complaints(tmp_path, f"{CLEAN}run: {name}")[0]
