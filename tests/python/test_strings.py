"""String tensors: moving them, the operators on text, and how they cross into and out of a run."""

import random
import re
import subprocess

import numpy as np
import pytest
import ridgeline as rl
from onnx import helper
from value_models import assert_agrees_everywhere, assert_same, counting, parse, proto, strings

WORDS = strings([["one", "", "zwölf"], ["四", "one", "a word too long to lie inside a string"]])
LABELS = strings([f"label {i}" for i in range(2000)])
CONSTANTS = {"zero": [0], "one": [1], "pairs": [3, 2], "labels": LABELS, "dash": strings("-")}
ANY_WORDS = [{"x": WORDS}, {"x": WORDS[:1]}]

MODELS = {
    "movement": (
        """(string[n, 3] x) => (string[?, ?] y, string[?, ?] a, string[?, ?] b, int64[2] shape) {
        t = Transpose(x) c = Concat<axis=1>(t, t) s = Slice(c, zero, one, one) y = Expand(s, pairs)
        a, b = Split<axis=1, num_outputs=2>(x) shape = Shape(c) }""",
        ANY_WORDS,
    ),
    "name the classes": (
        """(float[n, 2000] x) => (string[?] y) {
        best = ArgMax<axis=1, keepdims=0>(x) y = Gather(labels, best) }""",
        [{"x": np.sin(counting(3, 2000))}],
    ),
    "select": (
        """(string[n, 3] x) => (string[?, ?] y, bool[?, ?] same) {
        k = Constant<value_string="one">()
        same = Equal(x, k) joined = StringConcat(x, dash) y = Where(same, joined, x) }""",
        ANY_WORDS,
    ),
    "sizes from data": (
        """(string[n, 3] x) => (string[?] u, int64[?] first, int64[?] place, string[?, ?] kept) {
        u, first, place = Unique(x) keep = Constant<value = bool[3] {1, 0, 1}>()
        kept = Compress<axis=1>(x, keep) }""",
        ANY_WORDS,
    ),
    "scan": (
        """(string[n, 3] x) => (string[3] y, string[?, ?] all) {
        start = Constant<value_strings=["a", "b", "c"]>()
        y, all = Scan(start, x) <num_scan_inputs=1, scan_output_axes=[1],
          body = g (string[3] old, string[3] row) => (string[3] new, string[3] seen) {
            new = StringConcat(old, row) seen = Identity(new) }> }""",
        ANY_WORDS,
    ),
    "lists": (
        """(string[n, 3] x) => (string[?, ?] y) { s = SplitToSequence<axis=1>(x)
        t = SequenceInsert(s, x) y = ConcatFromSequence<axis=1>(t) }""",
        ANY_WORDS,
    ),
    "bag of words": (
        """(string[1] x) => (float[?, ?] y) { words, count = StringSplit(x)
        kept = StringNormalizer<case_change_action="LOWER", stopwords=["The"],
          locale="C.UTF-8">(words)
        f = TfIdfVectorizer<mode="TFIDF", min_gram_length=1, max_gram_length=3, max_skip_count=2,
          pool_strings=["öl", "b", "öl", "b", "b", "b", "b", "öl", "b"], ngram_counts=[0, 2, 6],
          ngram_indexes=[4, 0, 1, 3, 2], weights=[0.5, 2.0, 3.0, 4.0, 5.0]>(kept)
        y = Neg(f) }""",
        [{"x": strings([text])} for text in ["b ÖL the B x  öl b b", "THE", "b"]],
    ),
    "labels": (
        """(string[n, 3] x) => (int64[?, ?] codes, string[?, ?] y) {
        codes = ai.onnx.ml.CategoryMapper<cats_strings=["one", "四"], cats_int64s=[1, 4]>(x)
        y = ai.onnx.ml.LabelEncoder<keys_int64s=[4], values_strings=["four"],
          default_string="?">(codes) }""",
        ANY_WORDS,
    ),
}


def run_node(op, x, result="string", **attributes):
    model = proto(f"(float x) => ({result} y) {{ y = {op}(x) }}")
    kind = helper.np_dtype_to_tensor_dtype(x.dtype)
    model.graph.input[0].CopyFrom(helper.make_tensor_value_info("x", kind, x.shape))
    model.graph.node[0].attribute.extend(
        helper.make_attribute(*each) for each in attributes.items()
    )
    return rl.Session(model.SerializeToString()).run({"x": x}, timeout=30)["y"]


def matches(pattern, *texts):
    return run_node("RegexFullMatch", strings(texts), "bool", pattern=pattern).tolist()


@pytest.mark.parametrize("name", MODELS)
def test_results_agree_with_onnx_runtime(name, tmp_path):
    text, feeds = MODELS[name]
    model = parse(text, **CONSTANTS)
    assert_agrees_everywhere(model, feeds, tmp_path)
    assert rl.check(model)["ok"]


def test_padding_is_the_empty_string_and_results_are_the_callers():
    text = """(string[n] x) => (string[?] y, string[?] all) {
        pads = Constant<value_ints=[1, 2]>() y = Pad(x, pads) all = Identity(labels) }"""
    session = rl.Session(parse(text, **CONSTANTS))
    assert session.inputs[0].dtype == object
    for words in (["a"], []):
        result = session.run({"x": words})
        assert_same(list(result.values()), [strings(["", *words, "", ""]), LABELS])
        result["all"][0] = "changed"


@pytest.mark.parametrize(
    "given",
    [
        ["a\0b", "é\0"],
        strings(["a\0b", "é\0"]),
        strings([b"a\0b", "é\0".encode()]),
        strings(["é\0", "-", "a\0b"])[::-2],
        np.array(["a\0b", "é\0"], np.dtypes.StringDType()),
    ],
)
def test_every_form_of_string_keeps_its_bytes(given):
    session = rl.Session(parse("(string[n] x) => (string[n] y) { y = StringConcat(x, x) }"))
    assert_same(session.run({"x": given})["y"], strings(["a\0ba\0b", "é\0é\0"]))


def test_bytes_that_are_not_utf8_stay_as_they_are():
    x = strings([b"\xffa\xc3 \xed\xa0\x80b"])
    (upper,) = run_node("StringNormalizer", x, case_change_action="UPPER")
    assert upper.encode(errors="surrogateescape") == b"\xffA\xc3 \xed\xa0\x80B"
    assert run_node("StringSplit", strings([upper])).tolist() == [upper.split()]
    assert matches(".*", upper, "é") == [False, True]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (strings(["a", 1]), "'x' has elements of type object, and one is a int"),
        (strings(["\ud800"]), "'x' has a string with a lone surrogate"),
        (counting(2), "input 'x' has float32 elements, but the model takes string"),
    ],
)
def test_what_is_no_string_is_refused(given, message):
    with pytest.raises(rl.InputError, match=message):
        rl.Session(parse("(string[n] x) => (string[n] y) { y = Identity(x) }")).run({"x": given})


@pytest.mark.parametrize(
    ("nodes", "error", "message"),
    [
        ("y = Add(x, x)", rl.UnsupportedError, "cannot compute with strings"),
        ('y = ScatterElements<reduction="add">(x, zero, x)', rl.UnsupportedError, "with strings"),
        ("y = Concat<axis=0>(x, one)", rl.ModelError, "input 1 must hold strings too"),
        ("y = Gather(one, x)", rl.ModelError, "input 0 must hold strings too"),
        ("y = StringConcat(x, one)", rl.ModelError, "needs strings, but got int64"),
    ],
)
def test_strings_are_no_numbers(nodes, error, message):
    with pytest.raises(error, match=message):
        rl.Session(parse(f"(string[1] x) => (string[1] y) {{ {nodes} }}", **CONSTANTS))


@pytest.mark.parametrize(
    ("numbers", "texts"),
    [
        (np.float32([0.1, -1e5, 1e-30, 16777216]), ["0.1", "-100000", "1e-30", "16777216"]),
        (np.float64([np.nan, np.inf, -np.inf, 1 / 3]), ["NaN", "INF", "-INF", str(1 / 3)]),
        (np.int64([-(2**63), 2**63 - 1]), [str(-(2**63)), str(2**63 - 1)]),
        (np.uint64([2**64 - 1]), [str(2**64 - 1)]),
        (np.float16([0.5]), ["0.5"]),
        (np.array([True, False]), ["1", "0"]),
    ],
)
def test_a_cast_to_strings_reads_back(numbers, texts):
    assert run_node("Cast", numbers, to=8).tolist() == texts
    back = run_node("Cast", strings(texts), to=helper.np_dtype_to_tensor_dtype(numbers.dtype))
    np.testing.assert_array_equal(back, numbers, strict=True)


def test_a_cast_reads_any_spelling_of_a_number_and_nothing_else():
    assert run_node("Cast", strings([" +1E2 ", "+inf", ".5"]), to=1).tolist() == [100, np.inf, 0.5]
    assert run_node("Cast", strings(["100.5", "-7"]), to=6).tolist() == [100, -7]
    for text in ["", "1,5", "3 apples", "+-1", "1\0", "1e999"]:
        with pytest.raises(rl.InputError, match=r"element 1, '.*', is no number"):
            run_node("Cast", strings(["1", text]), to=1)


@pytest.mark.parametrize("delimiter", ["", "-", "é-"])
@pytest.mark.parametrize("most", [-1, 0, 1])
def test_strings_are_split_as_python_does(delimiter, most):
    texts = ["", "\t a\u3000b\n\nc ", "-aé--b-", "é-é-"]
    rows = [
        text.split(delimiter, most) if delimiter else text.strip().split(None, most)
        for text in texts
    ]
    width = max(map(len, rows))
    actual = run_node("StringSplit", strings(texts), delimiter=delimiter, maxsplit=most)
    assert actual.tolist() == [row + [""] * (width - len(row)) for row in rows]


def random_pattern(rng, depth):
    if depth == 0:
        atoms = [
            "a",
            "b",
            "é",
            ".",
            "[ab]",
            "[^a]",
            "[a-é]",
            r"\w",
            r"\S",
            r"[\W]",
            r"\x61",
            "(?i:A)",
        ]
        return rng.choice(atoms)
    parts = [random_pattern(rng, depth - 1) for _ in range(rng.randint(0, 3))]
    group = "(" + rng.choice(["", "|", r"\b"]).join(parts) + ")"
    return group + rng.choice(["", "", "*", "+", "?", "*?", "{2}", "{0,2}", "{2,}", "{0}"])


def test_random_patterns_match_as_in_python():
    rng = random.Random(1)
    texts = ["".join(rng.choices("aab é\n", k=rng.randint(0, 4))) for _ in range(60)]
    for pattern in (random_pattern(rng, 2) for _ in range(150)):
        expected = [re.fullmatch(pattern, text, re.ASCII) is not None for text in texts]
        assert matches(pattern, *texts) == expected, pattern


@pytest.mark.parametrize(
    ("pattern", "good", "bad"),
    [
        (r"(?i)straße ς+ [^k]", "STRAßE Σς\u03c3 x", "straße ς K"),
        (r"a(?i)b|c", "C", "Ab"),
        (r"(?ms)^a$.^b\z", "a\nb", "a b"),
        (r"[[:upper:][:^ascii:]]+[]-]", "AÉ]", "Aa]"),
        (r"\Qa.\E+(?P<n>\101\x{1F600})a{,2}", "a..A😀a{,2}", "a..A😀a"),
        ("a{01}b{1,02}c{0}", "a{01}b{1,02}", "ab"),
        (r"a\0b\B.", "a\0bc", "a\0b "),
    ],
)
def test_the_syntax_is_that_of_re2(pattern, good, bad):
    assert matches(pattern, good, bad) == [True, False]


def test_no_pattern_backtracks_or_recurses():
    long = "a" * 200_000
    assert matches("(a*)*(a|aa)+b", long, long + "b") == [False, True]
    assert matches("(" * 200 + "a" + ")*" * 200, "a" * 100) == [True]
    assert matches("|".join(map(str, range(10_000))), "9999", "10000") == [True, False]


def test_a_long_match_can_be_stopped():
    text = '(string x) => (bool y) { y = RegexFullMatch<pattern="((.*){1000}){20}">(x) }'
    with pytest.raises(rl.Cancelled):
        rl.Session(parse(text)).run({"x": strings("a" * 1_000_000)}, timeout=0.02)


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        ("(a", r"lacks a '\)' at byte 2"),
        ("a)", "too many"),
        ("[a", "lacks a ']'"),
        ("[b-a]", "backwards"),
        ("a**", "repeats nothing, or another repeat"),
        ("a\\", "ends too soon"),
        (r"(a)\1", "back-reference"),
        ("(?<=a)b", "look-around"),
        ("a{99999999999}", "pass 1000"),
        ("((a{1000}){1000}){1000}", "limit of 100000 instructions"),
        ("(" * 100_000, "limit of 200"),
        (r"\pL", r"uses \\p, which is not supported"),
    ],
    ids=lambda text: text[:12],
)
def test_a_bad_pattern_is_refused(pattern, message):
    with pytest.raises((rl.ModelError, rl.UnsupportedError), match=f"RegexFullMatch.*{message}"):
        matches(pattern, "a")


@pytest.mark.parametrize(
    "saved",
    [
        WORDS.astype(str),
        np.asfortranarray(WORDS.astype(">U40")),
        np.array([[b"\xff", b"a\0b"]]),
        np.zeros((0, 2), str),
    ],
)
def test_the_command_reads_and_writes_npy_files_of_strings(saved, tmp_path):
    (tmp_path / "m.onnx").write_bytes(
        parse("(string[n, m] x) => (string[m, n] y) { y = Transpose(x) }")
    )
    np.save(tmp_path / "x.npy", saved)
    line = "ridgeline run m.onnx --input x=x.npy --output-dir ."
    subprocess.run(line.split(), cwd=tmp_path, check=True, capture_output=True)
    np.testing.assert_array_equal(np.load(tmp_path / "y.npy"), saved.T)
