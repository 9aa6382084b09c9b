import numpy as np
import pytest

from focuskit.support.errors import FocuskitError
from focuskit_pointcloud import io

SURVEY = np.random.default_rng(0).uniform(1, 20, (30, 3)).round(3)
NUMBERS = np.random.default_rng(0).choice(100, 30, replace=False)


@pytest.mark.parametrize(
    "text",
    [
        "1.5 2 3\n4 5 6",
        "\ufeffSurvey 12\r\n\r\nX;Y;Z\r\n1,5;2;3\r\n;;\r\n4;5;6\r\n",
        '"id","Z (m)","note","Easting","Northing"\n1,3,"a, b",1.5,2\n2,6,,4,5\n',
        "//X Y Z R\n2\n1.5 2 3 9\n# pause\n4\t5  6 9\n",
        "P1,1.5,2,3\nP2,4,5,6\n",
        "1,5 2,0 3,0\n4,0 5,0 6,0\n",
    ],
)
def test_text_as_people_save_it(file, text):
    assert io.read(file("a.txt", text)).points.tolist() == [[1.5, 2, 3], [4, 5, 6]]


def test_text_rewrite_copies_lines_and_recounts_each_scan(cleaned, file):
    path = file("a.pts", "2\r\n1.10 2 3 007\r\n4 5 6 1\r\n2\r\nnan 0 0 1\r\n7 8 9 1\r\n")
    assert cleaned(path, [0, 1, 0, 0]).read_bytes() == b"1\r\n1.10 2 3 007\r\n1\r\n7 8 9 1\r\n"


def test_a_spreadsheets_csv_stays_one(cleaned, file):
    path = file("a.csv", "\ufeffx;y;z;Höhe\r\n1,5;2;3;4\r\n5;6;7;8\r\n")
    assert cleaned(path, [0, 1]).read_bytes().decode() == "\ufeffx;y;z;Höhe\r\n1,5;2;3;4\r\n"


def test_a_quotation_mark_swallows_no_rows(cleaned, file):
    path = file("a.csv", 'x,y,z,note\n1,2,3,"open\n4,5,6,b\n7,8,9,c\n')
    assert io.read(cleaned(path, [False, True, False])).points.tolist() == [[1, 2, 3], [7, 8, 9]]
    with pytest.raises(FocuskitError, match=r"line 3 .* broken over lines"):
        io.read(file("b.csv", 'x,y,z,note\n1,2,3,"two\nlines"\n4,5,6,b\n'))


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("", "{n},{x},{y},{z}"),
        ("", "{n} {x} {y} {z} kerb stone"),
        ("", "{n}.0 {x} {y} {z}"),
        ("PtNo E N H", "{n} {x} {y} {z}"),
        ("P,N,E,Z,D", "{n},{y},{x},{z},tree"),
        ("Point ID X Y Z Code", "{n} {x} {y} {z} 7"),
        ("X (m) Y (m) Z (m)", "{x} {y} {z}"),
        ("Nr;A;B;C", "{n};{x};{y};{z}"),
        ("#,x,y,z", "{n},{x},{y},{z}"),
        ('"x" "y" "z"', '"{n}" {x} {y} {z}'),
        (",0,1,2", "{n},{x},{y},{z}"),
        ("0,1,2", "{x},{y},{z}"),
        ("Survey of north field", "{x} {y} {z} {n}"),
    ],
)
def test_point_numbers_are_no_coordinates(file, header, row):
    rows = [row.format(n=n, x=x, y=y, z=z) for n, (x, y, z) in zip(NUMBERS, SURVEY, strict=True)]
    np.testing.assert_array_equal(io.read(file("a.txt", "\n".join([header, *rows]))).points, SURVEY)


def test_a_grid_of_whole_numbers_has_no_point_numbers(file):
    text = "".join(f"{x} {y} {x / 7} 0.5\n" for y in range(5) for x in range(5))
    assert io.read(file("a.xyz", text)).points[:3, 0].tolist() == [0, 1, 2]


@pytest.mark.parametrize("footer", ["Total,5,7,9\n", "Total,,,\n", "Sum,5,7,9\nMean,2.5,3.5,4.5", "End of file\n"])
def test_totals_are_no_points(cleaned, file, footer):
    path = file("a.csv", f"name,x,y,z\na,1,2,3\nb,4,5,6\n{footer}")
    assert cleaned(path, [1, 0]).read_text() == f"name,x,y,z\nb,4,5,6\n{footer}"


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf_16_is_read_and_kept(cleaned, file, encoding):
    path = file("a.txt", "\ufeffx\ty\tHöhe\r\n1\t2\t3\r\n4\t5\t6\r\n".encode(encoding))
    assert cleaned(path, [1, 0]).read_bytes() == "\ufeffx\ty\tHöhe\r\n4\t5\t6\r\n".encode(encoding)


@pytest.mark.parametrize(
    ("header", "up", "step"),
    [
        ("x,y,z", None, [0.001, 0, 10]),
        ("Easting,Northing,Elevation", "z", [0.001, 0, 10]),
        ("x_m,y_m,z (ft)", None, [0.001, 0, 3.048]),
        ("lon,lat,alt", "z", [78.85, 0, 10]),
        ("Latitude,Longitude,Height [ft]", "z", [0, 110.61, 3.048]),
    ],
)
def test_names_give_the_up_axis_and_the_units(file, header, up, step):
    scan = io.read(file("a.csv", f"{header}\n10,45,0\n10.001,45,10\n"))
    assert scan.up == up
    np.testing.assert_allclose(scan.points[1] - scan.points[0], step, rtol=1e-4, atol=1e-3)


def test_marks_stand_in_one_column_when_rows_are_short(cleaned, file):
    path = file("a.csv", "x,y,z,code\n1,2,3\n4,5,6,tree\n")
    assert cleaned(path, [1, 0], mark=True).read_text() == "x,y,z,code,outlier\n1,2,3,,1\n4,5,6,tree,0\n"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("x\ty\tz\n1 231,8\t5 634,5\t1,7\n", "line 2 .* thousands separators"),
        ('"1,231.8","5,634.5",1.7\n', "line 1 .* thousands separators"),
        ("x,y,z\n#DIV/0!,2,3\n4,5,6\n", "line 2 has '#DIV/0!'"),
        ("1,1.5,2.5,\n2,3.5,4.5,\n3,5.5,6.5,\n", "no points with finite"),
        ("ncols 3\nnrows 1\n1 2 3\n", "raster"),
    ],
)
def test_what_would_be_misread_is_refused(file, text, cause):
    with pytest.raises(FocuskitError, match=cause):
        io.read(file("a.txt", text))


def test_a_subtotal_is_no_point_but_a_total_station_is(file):
    scan = io.read(file("a.csv", "name,x,y,z\na,1,2,3\nSubtotal,1,2,3\nTotal station,4,5,6\n"))
    assert scan.points.tolist() == [[1, 2, 3], [4, 5, 6]]
