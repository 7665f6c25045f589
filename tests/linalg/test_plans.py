import re
from collections import Counter
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpuperf.backends.cuda.plan import Hardware
from gpuperf.core.errors import Unsupported
from gpuperf.linalg.gemm import batched_tilings, split_fp16, stream_k, tilings
from gpuperf.linalg.gemm.product import FOLDER, Matrices, Product
from gpuperf.linalg.gemm.schedule import schedules
from tests.helpers import assert_take_their_arguments, compiler

H100 = Hardware(90, 132, 228 << 10)
CARDS = [Hardware(80, 108, 164 << 10), Hardware(86, 82, 100 << 10), H100]
SIDES = st.integers(1, 300) | st.integers(1, 50_000)


def product(m, n, k, trans="NN", dtype="float32", **keys):
    lds = m if trans[0] == "N" else k, k if trans[1] == "N" else n, m
    return Product(dtype, m, n, k, trans, *(Matrices(4096, ld) for ld in lds), **keys)


@given(st.integers(1, 12), st.integers(1, 12), st.integers(1, 200), st.integers(1, 140))
def test_a_schedule_deals_each_slice_once_and_has_a_place_for_each_piece(
    down, across, slices, workers
):
    for schedule in schedules(down, across, slices, workers):
        assert schedule.sharers <= schedule.workers <= workers
        assert schedule.whole_tiles + schedule.shared_tiles == down * across
        owners = [
            (tile, (tile * schedule.pitch + index) // schedule.quota)
            for tile in range(schedule.shared_tiles)
            for index in range(slices)
        ]
        assert {worker for _, worker in owners} == set(range(schedule.sharers))
        places = {tile + worker for tile, worker in owners}
        assert len(places) == len(set(owners))
        assert all(place < schedule.partial_tiles for place in places)
        pieces = Counter(tile for tile, _ in set(owners))
        assert max(pieces.values(), default=1) <= schedule.most_pieces


@given(st.sampled_from(CARDS), SIDES, SIDES, SIDES)
def test_the_chosen_blocks_fit_the_card_together(card, m, n, k):
    plan = stream_k.plan(card, product(m, n, k))
    launch = plan.launches(0, 0)[0]
    on_one_sm = -(-launch.blocks // card.sm_count)
    assert on_one_sm * (launch.shared_bytes + 1024) <= card.sm_shared_bytes
    assert on_one_sm <= plan.tiling.resident


def test_few_tiles_with_long_sums_are_shared_and_a_full_round_is_not():
    assert stream_k.plan(H100, product(512, 512, 16384)).schedule.sharers >= 120
    assert split_fp16.plan(H100, product(512, 512, 16384)).launches(0, 0)[0].blocks >= 120
    assert stream_k.plan(H100, product(256 * 11, 128 * 12, 4096)).schedule.shared_tiles == 0


@given(SIDES, SIDES, SIDES)
def test_the_workspace_is_what_the_docs_say(m, n, k):
    def padded(side, multiple):
        return -(-side // multiple) * multiple

    constant = 400 * 1024 * H100.sm_count
    plain, split = (module.plan(H100, product(m, n, k)) for module in (stream_k, split_fp16))
    factors = 4 * (padded(m, 128) + padded(n, 128)) * (padded(k, 64) + 1)
    assert plain.scratch_bytes + plain.counter_bytes <= constant
    assert split.scratch_bytes + split.counter_bytes <= factors + constant


@pytest.mark.parametrize(
    ("module", "capability", "reason"),
    [
        (stream_k, 75, "8.0 or newer; this card has 7.5"),
        (split_fp16, 89, "wgmma and TMA (compute capability 9.0); this card has 8.9"),
        (split_fp16, 120, "this card has 12.0"),
    ],
)
def test_a_card_without_the_instructions_is_told_which(module, capability, reason):
    with pytest.raises(Unsupported, match=re.escape(reason)):
        module.plan(replace(H100, capability=capability), product(64, 64, 64))


@pytest.mark.parametrize("module", [stream_k, split_fp16])
def test_a_side_beyond_the_kernels_indices_is_refused(module):
    with pytest.raises(Unsupported, match="no M, N or K above"):
        module.plan(H100, product(1, 1, 2**31))


@pytest.mark.parametrize("architecture", ["sm_80", "sm_89", "sm_120"])
def test_the_fp32_kernel_compiles_for_cards_other_than_hopper(architecture):
    built = compiler()
    (launch,) = stream_k.plan(H100, product(4096, 4096, 4096)).launches(0, 0)
    assert built.compile_kernel(launch.kernel.source, architecture).image.startswith(b"\x7fELF")


@pytest.mark.each_cuda
def test_every_kernel_compiles_and_takes_the_arguments_that_it_is_given():
    plan = split_fp16.plan(H100, product(4096, 4096, 4096))
    launches = plan.launches(0, 0)[:2]
    awkward = [product(3, 5, 7, "TT"), product(4096, 4096, 4096, "NT")]
    for index, tiling in enumerate(tilings.FASTEST + tilings.CAREFUL):
        fallback = replace(plan.fallback, tiling=tiling, product=awkward[index % 2])
        launches += fallback.launches(0, 0)
    launches += stream_k.plan(H100, product(128, 128, 32768)).launches(0, 0)
    launches += split_fp16.plan(H100, product(128, 100, 32768, "TT")).launches(0, 0)
    launches += split_fp16.plan(H100, product(4096, 4096, 4096, "NC", "complex64")).launches(0, 0)
    launches += split_fp16.plan(H100, product(4, 4, 4, "CN", "complex64")).launches(0, 0)
    compiled = {launch.kernel.source.path for launch in launches}
    assert compiled | {*batched_tilings.FILES} == {*split_fp16.FILES} == {*FOLDER.glob("*.cu")}
    assert_take_their_arguments(launches, "sm_90a")
