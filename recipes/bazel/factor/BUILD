exports_files(["factor.h"])
