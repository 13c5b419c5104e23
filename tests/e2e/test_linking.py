"""Samples land in the known hot function, however the program was linked and loaded."""
import pytest

from harness import build, build_hot, run

LINKERS = {"bfd": ["-fuse-ld=bfd"], "gold": ["-fuse-ld=gold"], "mold": ["-fuse-ld=mold"],
           "lld": ["-fuse-ld=lld", "-B/usr/lib/llvm-22/bin"]}
LAYOUTS = {"pie": "-pie", "fixed": "-no-pie", "static": "-static", "static-pie": "-static-pie",
           "64k": "-Wl,-z,max-page-size=65536", "2m": "-Wl,-z,max-page-size=2097152",
           "shared-pages": "-Wl,-z,noseparate-code"}
GOLD_LACKS = ("static-pie", "shared-pages")  # the second is its only layout


@pytest.mark.parametrize("linker, layout", [
    (linker, layout) for linker in LINKERS for layout in LAYOUTS
    if linker != "gold" or layout not in GOLD_LACKS])
def test_layout(record, linker, layout):
    app = build_hot("app", "hot_function", *LINKERS[linker], LAYOUTS[layout])
    record(app).assert_hot("app", "hot_function", share=0.9)


def test_two_executable_segments(record):
    app = build_hot("app", "far_away", '-DPLACEMENT=__attribute__((section(".far")))',
                    "-Wl,--section-start=.far=0x900000")
    assert run("readelf", "-lW", app).stdout.count(" R E ") == 2
    record(app).assert_hot("app", "far_away", share=0.9)


def test_segment_mapped_in_several_pieces(record):
    library = build_hot("libhot.so", "deep_inside", "-shared", "-fPIC",
                        "-DPLACEMENT=__attribute__((aligned(4096)))")
    output = record(build("loader", "loader.c"), "split", f"{library}:deep_inside")
    output.assert_hot("libhot.so", "deep_inside", share=0.9)


def test_library_loaded_again_elsewhere(record):
    step = f"{build_hot('libhot.so', 'moved', '-shared', '-fPIC')}:moved"
    output = record(build("loader", "loader.c"), step, "block", step)
    assert len(set(output.stdout.split())) == 2
    output.assert_hot("libhot.so", "moved", share=0.9)
    assert output.summary["samples"]["used"] > 0.9 * output.summary["samples"]["seen"]


def test_another_library_in_the_same_place(record):
    steps = [f"{build_hot(f'lib{name}.so', name, '-shared', '-fPIC')}:{name}"
             for name in ("one", "two")]
    output = record(build("loader", "loader.c"), *steps)
    assert len(set(output.stdout.split())) == 1
    output.assert_hot("libone.so", "one", share=0.2)
    output.assert_hot("libtwo.so", "two", share=0.2)
