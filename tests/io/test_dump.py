import numpy as np
import pytest
from numpy.testing import assert_array_equal

from snaphdr.errors import InputError
from snaphdr.io import DumpFormat, read_capture


def read(tmp_path, data, *arguments, **keywords):
    (tmp_path / "frame.raw").write_bytes(data)
    return read_capture(tmp_path / "frame.raw", DumpFormat(*arguments, **keywords))


def pack(row, bits, packing):
    """A row's bytes, by way of Python's long integers."""
    row, length = row.tolist(), -(-len(row) * bits // 8)
    if packing == "lsb":
        return sum(code << bits * i for i, code in enumerate(row)).to_bytes(length, "little")
    if packing == "msb":
        return int("".join(f"{code:0{bits}b}" for code in row).ljust(8 * length, "0"), 2).to_bytes(length)
    count, low = 2 if bits == 12 else 4, bits - 8
    groups = np.reshape(row + [0] * (-len(row) % count), (-1, count))
    return b"".join(bytes((group >> low).tolist()) + pack(group % 2**low, low, "lsb") for group in groups)


@pytest.mark.parametrize(
    ("bits", "data", "row"),
    [(10, b"\xff\x00\x80\x01\xe4", [1020, 1, 514, 7]), (12, b"\xab\x12\x3c", [0xABC, 0x123])],
)
def test_mipi_has_the_first_pixels_low_bits_lowest(tmp_path, bits, data, row):
    assert read(tmp_path, data, len(row), 1, bits, "mipi").mosaic.tolist() == [row]


@pytest.mark.parametrize("packing", ["mipi", "msb", "lsb"])
@pytest.mark.parametrize("bits", [10, 12, 14])
@pytest.mark.parametrize("width", [12, 13])
def test_packed_rows_with_padding_and_an_offset(tmp_path, packing, bits, width):
    codes = np.random.default_rng(0).integers(0, 2**bits, (5, width))
    rows = [pack(row, bits, packing) for row in codes]
    data = b"header!" + b"pad".join(rows)
    capture = read(tmp_path, data, width, 5, bits, packing, stride=len(rows[0]) + 3, offset=7)
    assert_array_equal(capture.mosaic, codes)
    assert capture.white == 2**bits - 1


@pytest.mark.parametrize(("dtype", "bits", "shift"), [("u1", 8, 0), ("<u2", 12, 4), (">u2", 12, 0), (">u4", 20, 8)])
def test_unpacked_codes(tmp_path, dtype, bits, shift):
    codes = np.random.default_rng(0).integers(0, 2**bits, (400, 401))
    order = "big" if dtype[0] == ">" else "little"
    data = (codes << shift).astype(dtype).tobytes()
    assert_array_equal(read(tmp_path, data, 401, 400, bits, byte_order=order, shift=shift).mosaic, codes)


def test_a_dump_that_happens_to_begin_like_a_jpeg(tmp_path):
    assert read(tmp_path, b"\xff\xd8\xff\xe0", 2, 2, 8).mosaic.tolist() == [[255, 216], [255, 224]]


def test_a_file_with_a_header_ignores_the_dump_format(make_dng, codes):
    assert_array_equal(read_capture(make_dng(codes), DumpFormat(8, 8)).mosaic, codes)


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [
        ({"height": 47}, "has 6,440 bytes"),
        ({"width": 64}, "stride of 140"),
        ({"bits": 10}, "10 bits end at 1023"),
        ({"byte_order": "big"}, "byte order"),
        ({"stride": 70}, "a row takes 140 bytes"),
        ({"packing": "mipi", "bits": 16}, "10, 12 or 14"),
        ({"packing": "zip"}, "none, mipi"),
        ({"width": 0}, "width is 0"),
        ({"width": 30000, "height": 20000}, "400 megapixels"),
    ],
)
def test_a_format_that_does_not_fit_is_refused(tmp_path, codes, keywords, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, codes.tobytes(), **{"width": 70, "height": 46, "bits": 12} | keywords)


def test_a_stated_stride_reads_one_frame_of_several(tmp_path, codes):
    with pytest.warns(UserWarning, match="rest is ignored"):
        assert_array_equal(read(tmp_path, codes.tobytes(), 70, 10, stride=140, offset=1400).mosaic, codes[10:20])


def test_the_real_dump_is_never_guessed_from_its_length(shared):
    path = shared / "captures" / "chart_1920x1080_rggb10.raw"
    assert (read_capture(path, DumpFormat(1920, 1080, 10)).mosaic == 1020).mean() == pytest.approx(0.098, abs=0.001)
    with pytest.raises(InputError, match="headerless dump"):
        read_capture(path)
