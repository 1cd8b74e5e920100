"""Makes one of torchvision's networks with seeded weights, so that nothing is downloaded.

Usage: python -m peers.seeded NAME FOLDER. There it writes NAME.onnx, and NAME.pt for PyTorch.
"""

import importlib
import sys
from pathlib import Path

IMAGE = (3, 224, 224)


def main() -> None:
    name, folder = sys.argv[1:]
    torch, torchvision = (importlib.import_module(package) for package in ("torch", "torchvision"))
    if name not in torchvision.models.list_models(torchvision.models):
        sys.exit(f"torchvision has no classifier named '{name}'")
    torch.manual_seed(0)
    network = torchvision.models.get_model(name)
    images = 2 * torch.rand(4, *IMAGE) - 1

    # With the initial statistics, activations vanish or explode, and any output would agree.
    for layer in network.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1
    with torch.no_grad():
        network.train()(images)
    network.eval()

    stem = Path(folder, name)
    torch.save(network, f"{stem}.pt")
    torch.onnx.export(
        network,
        (images,),
        f"{stem}.onnx",
        input_names=["image"],
        dynamic_axes={"image": {0: "batch"}},
        dynamo=False,
    )


if __name__ == "__main__":
    main()
