genrule(
    name = "scale",
    srcs = ["scale.cu", "@factor//:factor.h"],
    outs = ["scale_program"],
    cmd = "nvcc -I$$(dirname $(location @factor//:factor.h)) -o $@ $(location scale.cu)",
    executable = True,
)
