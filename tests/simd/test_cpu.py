import pytest

from corrsieve.simd.cpu import has_arm_dot

LINUX = "aarch64-unknown-linux-gnu"
OLD = "processor\t: 0\nFeatures\t: fp asimd evtstrm crc32 cpuid\n\n"
NEW = "processor\t: 1\nFeatures\t: fp asimd asimdhp asimdrdm lrcpc dcpop asimddp ssbs\n\n"


@pytest.mark.parametrize(
    ("machine", "expected"),
    [
        ((LINUX, "generic", NEW * 2), True),
        ((LINUX, "generic", "Features\t: asimddp"), True),
        ((LINUX, "cortex-a72", OLD * 4), False),
        ((LINUX, "generic", NEW + OLD), False),
        ((LINUX, "generic", ""), False),
        ((LINUX, "generic", "", 1 << 20), True),
        ((LINUX, "generic", "", (1 << 20) - 1), False),
        ((LINUX, "apple-m2"), True),
        (("arm64-apple-darwin23.1.0", "apple-m1"), True),
        (("arm64-apple-darwin24.0.0", "apple-a14"), True),
        (("arm64-apple-darwin25.0.0", "generic"), True),
        (("x86_64-apple-darwin23.1.0", "westmere"), False),
        (("x86_64-unknown-linux-gnu", "znver3", NEW, 1 << 20), False),
    ],
)
def test_arm_dot_products_are_found(machine, expected):
    assert has_arm_dot(*machine) == expected
