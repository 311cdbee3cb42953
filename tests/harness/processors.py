"""Hosts with other processors than this one, as far as /proc/cpuinfo tells."""
from .hosts import host_with

V1 = "fpu cmov mmx fxsr sse sse2"
V2 = V1 + " pni ssse3 cx16 sse4_1 sse4_2 popcnt lahf_lm"
V3 = V2 + " fma movbe xsave avx f16c abm bmi1 avx2 bmi2"
V4 = V3 + " avx512f avx512dq avx512cd avx512bw avx512vl"


def pretend_processor(app, flags):
    path = app.dir.parent / f"cpuinfo-{app.dir.name}"
    path.write_text(f"processor\t: 0\nflags\t\t: {flags}\nbugs\t\t:\n")
    app.command = host_with(f"mount --bind '{path}' /proc/cpuinfo")
