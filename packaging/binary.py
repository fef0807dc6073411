"""Reads from a binary's headers which machines can run it, so that no package claims more than that."""

import struct
from dataclasses import dataclass

ELF_MAGIC = b"\x7fELF\x02\x01"  # 64 bits, little-endian
ELF_PROCESSORS = {0x3E: "x64", 0xB7: "arm64"}
SHT_DYNAMIC, SHT_GNU_VERNEED, DT_NEEDED = 6, 0x6FFFFFFE, 1
# A manylinux wheel may count on these being installed.
SYSTEM_LIBRARIES = ("ld-linux", "libc.", "libdl.", "libgcc_s.", "libm.", "libpthread.", "librt.", "libutil.")
# Rust needs this much, and installers know no older tag for arm64.
MIN_GLIBC = (2, 17)

MACH_O_MAGIC = b"\xcf\xfa\xed\xfe"  # 64 bits, little-endian
MACH_O_PROCESSORS = {0x01000007: "x64", 0x0100000C: "arm64"}
# The load commands that can name the oldest macOS, and where in each it stands.
MACOS_VERSION_OFFSETS = {0x24: 8, 0x32: 12}


class UnsupportedBinaryError(Exception):
    """No package can carry the binary."""


@dataclass(frozen=True)
class Platform:
    """A system and a processor, by Node's names for them, and the oldest glibc or macOS that will do."""

    system: str
    processor: str
    oldest: tuple[int, int]

    @property
    def wheel_tag(self) -> str:
        major, minor = self.oldest
        if self.system == "linux":
            return f"manylinux_{major}_{minor}_{'x86_64' if self.processor == 'x64' else 'aarch64'}"
        # From macOS 11 on, installers know only tags whose second number is 0.
        if major >= 11 and minor > 0:
            major, minor = major + 1, 0
        return f"macosx_{major}_{minor}_{'x86_64' if self.processor == 'x64' else 'arm64'}"


def platform_of(binary: bytes) -> Platform:
    try:
        if binary.startswith(ELF_MAGIC):
            return linux_platform(binary)
        if binary.startswith(MACH_O_MAGIC):
            return macos_platform(binary)
    except (struct.error, LookupError, ValueError) as error:
        raise UnsupportedBinaryError("it is damaged, or is for neither x86-64 nor arm64") from error
    raise UnsupportedBinaryError("it is not a 64-bit program for Linux or macOS")


def linux_platform(binary: bytes) -> Platform:
    machine, table, entry_size, count = struct.unpack_from("<18xH20xQ10xHH", binary)
    sections = [struct.unpack_from("<4xI16xQQII", binary, table + i * entry_size) for i in range(count)]

    def text(section: int, offset: int) -> str:
        start = sections[section][1] + offset
        return binary[start : binary.index(0, start)].decode()

    libraries, versions = [], []
    for kind, start, size, strings, entries in sections:
        if kind == SHT_DYNAMIC:
            tags = struct.iter_unpack("<qQ", binary[start : start + size])
            libraries += [text(strings, name) for tag, name in tags if tag == DT_NEEDED]
        elif kind == SHT_GNU_VERNEED:
            versions += [text(strings, name) for name in needed_versions(binary, start, entries)]
    for library in libraries:
        if not library.startswith(SYSTEM_LIBRARIES):
            raise UnsupportedBinaryError(f"it needs {library}, which not every Linux has")
    glibcs = [(2, int(version.split(".")[1])) for version in versions if version.startswith("GLIBC_2.")]
    if not glibcs:
        raise UnsupportedBinaryError("it is not linked with glibc")
    return Platform("linux", ELF_PROCESSORS[machine], max(MIN_GLIBC, *glibcs))


def needed_versions(binary: bytes, position: int, libraries: int) -> list[int]:
    """Where each version's name is in the string table. Each library has a linked list of them."""
    names = []
    for _ in range(libraries):
        count, to_version, to_library = struct.unpack_from("<2xH4xII", binary, position)
        for _ in range(count):
            name, step = struct.unpack_from("<8xII", binary, position + to_version)
            names.append(name)
            to_version += step
        position += to_library
    return names


def macos_platform(binary: bytes) -> Platform:
    header = struct.Struct("<4xI8xI12x")
    processor, commands = header.unpack_from(binary)
    position = header.size
    for _ in range(commands):
        command, size = struct.unpack_from("<II", binary, position)
        if command in MACOS_VERSION_OFFSETS:
            minor, major = struct.unpack_from("<xBH", binary, position + MACOS_VERSION_OFFSETS[command])
            return Platform("darwin", MACH_O_PROCESSORS[processor], (major, minor))
        position += size
    raise UnsupportedBinaryError("it does not say which macOS it needs")
