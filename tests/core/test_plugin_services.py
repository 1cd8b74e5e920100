"""What the host passes on to a plugin arrives whole, and only there."""

from support.c_code import with_and_without_isolation
from support.command import TEST_PLUGINS, normal
from support.onnx_graph import Graph


@with_and_without_isolation
def test_a_string_attribute_may_hold_any_bytes(hexrun, isolation):
    g = Graph()
    x, blobs = g.input(normal(1)), [b"a\0b\xff", b"a\0c\0"]
    outputs = [g.op("Blob", x, domain="probes", blob=blob) for blob in blobs]
    options = ["--plugin", TEST_PLUGINS / "probes.so", "--device", "ref", *isolation]
    assert [one.tobytes() for one in hexrun.outputs(*g.save(hexrun, *outputs), *options)] == blobs


def test_backends_with_one_key_have_their_own_cache_entries(hexrun):
    g = Graph()
    options = [*g.save(hexrun, g.op("Neg", g.input(normal(1)))), "--cache-dir", "cache"]

    def finds_an_entry(fault, device):
        hexrun.environment["FAULT"] = fault
        result = hexrun(*options, "--plugin", TEST_PLUGINS / "faulty.so", "--device", device)
        return "it found an entry" in result.stderr

    runs = [("cache", "toy"), ("renamed-cache", "npu")] * 2
    assert [finds_an_entry(*run) for run in runs] == [False, False, True, True]
