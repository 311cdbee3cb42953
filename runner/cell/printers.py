"""Loads libstdc++'s pretty-printers in gdb. printers.gdb holds this text."""
import gdb  # type: ignore


def _cudabox_load_printers(encoded_folder: str) -> None:
    import base64
    import os
    import sys
    # The user's gdbinit has chosen others.
    if "libstdcxx" in sys.modules:
        return
    # The script that gdb loads for the host's libstdc++.so will find these modules imported.
    # Nothing may write in the store.
    sys.path.insert(0, os.fsdecode(base64.b64decode(encoded_folder)))
    was_set, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    try:
        import libstdcxx.v6.printers  # type: ignore
        import libstdcxx.v6.xmethods  # type: ignore
    finally:
        sys.dont_write_bytecode = was_set

    # By program, since a static runtime has no file of its own, and a later script of the
    # user's would fail to register them globally a second time.
    def register(program: gdb.Progspace) -> None:
        if not any(getattr(each, "name", "") == "libstdc++-v6" for each in program.pretty_printers):
            libstdcxx.v6.register_libstdcxx_printers(program)

    register(gdb.current_progspace())
    gdb.events.new_objfile.connect(lambda event: register(event.new_objfile.progspace))


try:
    _cudabox_load_printers("@FOLDER@")
except Exception as problem:
    gdb.write("cudabox: note: the recipe's pretty-printers do not load: %s\n" % problem, gdb.STDERR)
