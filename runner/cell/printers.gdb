# Loads libstdc++'s pretty-printers from a folder whose path is given in base64.
# $_regex is written in Python, so it is void in a gdb that has none.
if !$_isvoid($_regex)
python
@PYTHON@
end
end
