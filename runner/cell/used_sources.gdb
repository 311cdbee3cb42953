# Makes gdb open a used recipe's own sources in its libraries. gdb_script.c gives the folders.
#
# Every recipe is compiled in /build/src, and gdb's rules hold for all of a program's files alike.
# - A file that the project lacks is found through a link, in a folder on gdb's source path.
# - For a namesake, a rule leads to a link. gdb remembers for each symbol table the real path that
#   it has found, so each table is asked for its file while the link points to the right one. The
#   table is then "pinned", until a command such as `cd` makes gdb forget.
if $_isvoid($_regex)
echo cudabox: note: this gdb has no Python, so it may show your files for those of a used recipe.\n
else
python
@PYTHON@
end
end
