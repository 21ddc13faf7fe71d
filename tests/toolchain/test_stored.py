"""A manifest of format version 1, as it was written. It must open in every later release."""

from pathlib import Path

from mcldsl.toolchain.manifest import locked_manifests


def test_a_version_1_manifest_opens():
    with locked_manifests(Path(__file__).with_name("stored"), "fp") as manifests:
        (manifest,) = manifests
    assert not manifest.was_edited
    assert int(manifest.facts["field"]["modulus"], 16) == 2**127 - 1
    assert manifest.interface.macros["FP_LIMBS"] == 2
    assert [function.declaration() for function in manifest.interface.functions] == [
        "int fp_from_bytes(fp_t *z, const uint8_t in[FP_BYTES]);",
        "const char *fp_backend(void);",
    ]
