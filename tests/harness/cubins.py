"""Made-up cubins, with just what the report reads."""
import struct


def cubin(kernels, arch=80):
    """`kernels` maps each symbol to its registers. There may be up to 60,000."""
    sections = b"\0.names\0.symbols\0.nv.info\0.text.k\0"
    names, symbols, info = [sections], [bytes(24)], []
    at = len(sections)
    for number, (symbol, registers) in enumerate(kernels.items(), 1):
        names.append(symbol.encode() + b"\0")
        symbols.append(struct.pack("<IBBHQQ", at, 0x12, 0x10, 3 + number, 0, 0))
        info.append(struct.pack("<BBHII", 4, 0x2f, 8, number, registers))
        at += len(names[-1])
    headers, body = [bytes(64)], b""
    for name, kind, parts in [(b".names", 3, names), (b".symbols", 2, symbols),
                              (b".nv.info", 0x70000000, info)]:
        data = b"".join(parts)
        headers.append(struct.pack("<IIQQQQIIQQ", sections.index(name), kind, 0, 0, 64 + len(body),
                                   len(data), 1, 0, 1, 0))
        body += data + bytes(-len(data) % 8)
    headers += [struct.pack("<II56x", sections.index(b".text"), 1)] * len(kernels)
    return struct.pack("<4s5B7xHHIQQQI6H", b"\x7fELF", 2, 1, 1, 0x33, 7, 2, 190, 126, 0, 0,
                       64 + len(body), arch, 64, 0, 0, 64, len(headers), 1) + body + b"".join(headers)


def fatbin(image, arch=80):
    header = struct.pack("<HHIQ12xI32x", 2, 0x101, 64, len(image), arch)
    return struct.pack("<IHHQ", 0xba55ed50, 1, 16, len(header) + len(image)) + header + image
