"""The extension works beside torch, and both kinds of C++ exception reach Python."""
import doubler
import torch

assert doubler.twice(torch.tensor([1.0, 2.5])).tolist() == [2.0, 5.0]
for wrong, kind in [(torch.tensor([1]), RuntimeError), (torch.tensor([]), ValueError)]:
    try:
        doubler.twice(wrong)
    except kind as error:
        print(f"caught {kind.__name__}: {error}")
    else:
        raise SystemExit(f"no {kind.__name__}")
