"""Times one peer in a process of its own, so that its memory and its threads are its alone.

Usage: python -m peers.peer PEER MODEL FOLDER THREADS RUNS. It reads FOLDER/inputs.npz, and writes
FOLDER/output.npy and FOLDER/figures.json. With THREADS of 0 it only converts the model. PyTorch
takes the .pt file that `bench.seeded` leaves beside MODEL.
"""

import importlib
import importlib.util
import json
import os
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Inputs = dict[str, NDArray[Any]]
FirstOutput = Callable[[], Any]
WARMUP = 3


@dataclass
class Job:
    model: Path
    folder: Path
    threads: int
    inputs: Inputs
    is_fp16: bool  # Only the peers on a GPU heed this.

    def narrowed(self) -> list[NDArray[Any]]:
        """MNN and ncnn have no 64-bit integers."""
        return [x.astype(np.int32) if x.dtype == np.int64 else x for x in self.inputs.values()]


def open_onnxruntime(library: Any, job: Job) -> FirstOutput:
    settings = library.SessionOptions()
    settings.intra_op_num_threads = job.threads
    session = library.InferenceSession(job.model, settings, ["CPUExecutionProvider"])
    return lambda: session.run(None, job.inputs)[0]


def open_openvino(library: Any, job: Job) -> FirstOutput:
    """It is fastest with its shapes fixed, and would choose bf16 on some CPUs."""
    core = library.Core()
    model = core.read_model(job.model)
    model.reshape({name: list(x.shape) for name, x in job.inputs.items()})
    config = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_PRECISION_HINT": "f32",
        "INFERENCE_NUM_THREADS": job.threads,
    }
    request = core.compile_model(model, "CPU", config).create_infer_request()
    return lambda: request.infer(job.inputs, share_inputs=True, share_outputs=True)[0]


def open_mnn(library: Any, job: Job) -> FirstOutput:
    expr = library.expr
    config = {"backend": 0, "numThread": job.threads, "precision": "normal"}
    module = library.nn.load_module_from_file(
        str(job.folder / "converted.mnn"),
        list(job.inputs),
        [],
        runtime_manager=library.nn.create_runtime_manager((config,)),
        shape_mutable=False,
    )
    types = {"f": expr.float, "i": expr.int}
    fed = [expr.const(x, list(x.shape), expr.NCHW, types[x.dtype.kind]) for x in job.narrowed()]
    return lambda: expr.convert(module.forward(fed)[0], expr.NCHW).read().copy()


def open_ncnn(library: Any, job: Job, on_vulkan: bool = False) -> FirstOutput:
    """It has no batch axis."""
    if on_vulkan and library.get_gpu_count() == 0:
        sys.exit("ncnn finds no Vulkan device")
    net = library.Net()
    net.opt.num_threads = job.threads
    net.opt.use_vulkan_compute = on_vulkan
    net.opt.use_bf16_storage = False
    for feature in ("packed", "storage", "arithmetic"):
        setattr(net.opt, f"use_fp16_{feature}", job.is_fp16)
    stem = job.folder / "converted.ncnn"
    if net.load_param(f"{stem}.param") != 0 or net.load_model(f"{stem}.bin") != 0:
        sys.exit("ncnn cannot load the converted model")
    fed = {f"in{index}": x[0] for index, x in enumerate(job.narrowed())}

    def first_output() -> Any:
        extractor = net.create_extractor()
        for name, x in fed.items():
            extractor.input(name, library.Mat(x))
        return np.array(extractor.extract("out0")[1])

    return first_output


def open_litert(library: Any, job: Job) -> FirstOutput:
    """Its interpreter runs on XNNPACK by default. Its images have their channels last."""
    file = str(job.folder / "litert/copy_float32.tflite")
    interpreter = library.Interpreter(file, num_threads=job.threads)
    interpreter.allocate_tensors()
    ports = [port["index"] for port in interpreter.get_input_details()]
    output = interpreter.get_output_details()[0]
    is_moved = tuple(output["shape"]) != np.load("reference.npy", mmap_mode="r").shape

    def first_output() -> Any:
        for port, x in zip(ports, job.inputs.values(), strict=True):
            interpreter.set_tensor(port, x)
        interpreter.invoke()
        y = interpreter.get_tensor(output["index"])
        return np.moveaxis(y, -1, 1) if is_moved else y

    return first_output


def load_torch(torch: Any, job: Job, device: str) -> Any:
    """TF32 would keep only 10 bits of each factor."""
    torch.set_num_threads(job.threads)
    torch.set_grad_enabled(False)
    torch.backends.cuda.matmul.allow_tf32 = False
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.benchmark = True
    network = torch.load(job.model.with_suffix(".pt"), weights_only=False).to(device)
    if job.is_fp16:
        # The tensor cores want the channels last. Inputs and outputs stay fp32, as Hexrun's do.
        layout = {"dtype": torch.half, "memory_format": torch.channels_last}
        network = network.to(**layout)
        network.register_forward_pre_hook(lambda _, inputs: inputs[0].to(**layout))
        network.register_forward_hook(lambda _, __, output: output.float())
    return network


def open_torch(device: str, torch: Any, job: Job) -> FirstOutput:
    """A run starts and ends in the host's memory, as Hexrun's does."""
    network = load_torch(torch, job, device)
    (image,) = map(torch.from_numpy, job.inputs.values())
    return lambda: network(image.to(device)).cpu().numpy()


class TorchGraph:
    def __init__(self, torch: Any, job: Job) -> None:
        """It keeps the network, whose weights the graph reads by their addresses."""
        self.network = load_torch(torch, job, "cuda")
        (self.image,) = map(torch.from_numpy, job.inputs.values())
        self.fed = self.image.cuda()
        torch.cuda.synchronize()
        # cuDNN must choose its kernels before the capture, on a stream other than the default.
        with torch.cuda.stream(torch.cuda.Stream()):
            for _ in range(WARMUP):
                self.network(self.fed)
        torch.cuda.synchronize()
        self.graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self.graph):
            self.output = self.network(self.fed)

    def __call__(self) -> Any:
        self.fed.copy_(self.image)
        self.graph.replay()
        return self.output.cpu().numpy()


def convert_for_mnn(job: Job) -> None:
    """This calls the converter directly, since MNN's command reports its use over the network."""
    words = ["--framework", "ONNX", "--modelFile", str(job.model), "--MNNModel", "converted.mnn"]
    importlib.import_module("_tools").mnnconvert(["mnnconvert", *words])


def convert_for_ncnn(job: Job) -> None:
    package = importlib.util.find_spec("pnnx")
    assert package is not None and package.origin is not None
    types = [
        json.dumps(x.shape, separators=(",", ":")) + f"{x.dtype.kind}{8 * x.itemsize}"
        for x in job.inputs.values()
    ]
    Path("converted.onnx").symlink_to(job.model)
    program = Path(package.origin).parent / "pnnx"
    subprocess.run(
        [program, "converted.onnx", "fp16=0", f"inputshape={','.join(types)}"], check=True
    )


def convert_for_litert(job: Job) -> None:
    """The converter rewrites its input, so it gets a copy, in which the shapes are fixed."""
    onnx = importlib.import_module("onnx")
    model = onnx.load(job.model)
    for port in model.graph.input:
        if port.name in job.inputs:
            shape = job.inputs[port.name].shape
            port.type.CopyFrom(
                onnx.helper.make_tensor_type_proto(port.type.tensor_type.elem_type, shape)
            )
    onnx.save(model, "copy.onnx")
    importlib.import_module("onnx2tf").convert(
        "copy.onnx",
        output_folder_path="litert",
        keep_shape_absolutely_input_names=list(job.inputs),
        not_use_onnxsim=True,
    )


@dataclass
class Peer:
    title: str
    package: str
    open: Callable[[Any, Job], FirstOutput]
    convert: Callable[[Job], None] = lambda job: None


CPU_PEERS = {
    "onnxruntime": Peer("ONNX Runtime", "onnxruntime", open_onnxruntime),
    "openvino": Peer("OpenVINO", "openvino", open_openvino),
    "mnn": Peer("MNN", "MNN", open_mnn, convert_for_mnn),
    "ncnn": Peer("ncnn", "ncnn", open_ncnn, convert_for_ncnn),
    "litert": Peer("LiteRT", "ai_edge_litert.interpreter", open_litert, convert_for_litert),
}
CUDA_PEERS = {
    "cudnn": Peer("PyTorch, cuDNN", "torch", partial(open_torch, "cuda")),
    "cuda-graph": Peer("PyTorch, CUDA graph", "torch", TorchGraph),
}
GPU_PEERS = {
    **CUDA_PEERS,
    "ncnn-vulkan": Peer(
        "ncnn, Vulkan", "ncnn", partial(open_ncnn, on_vulkan=True), convert_for_ncnn
    ),
}
PEERS = {**CPU_PEERS, **GPU_PEERS, "torch": Peer("PyTorch", "torch", partial(open_torch, "cpu"))}


def memory_mb(field: str) -> float:
    (kilobytes,) = re.findall(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())
    return int(kilobytes) / 1024


def milliseconds(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return 1e3 * (time.perf_counter() - start)


def measure(peer: Peer, job: Job, runs: int) -> dict[str, float]:
    """Python's own memory is left out."""
    python_mb = memory_mb("VmRSS")
    library = importlib.import_module(peer.package)
    start = time.perf_counter()
    run = peer.open(library, job)
    output = run()
    ready_ms = 1e3 * (time.perf_counter() - start)
    np.save("output.npy", output)
    latencies = [milliseconds(run) for _ in range(WARMUP + runs)][WARMUP:]
    peak_mb = memory_mb("VmHWM") - python_mb
    return {"ms": statistics.median(latencies), "ready_ms": ready_ms, "mb": peak_mb}


def main() -> None:
    name, model, folder, precision, threads, runs = sys.argv[1:]
    os.chdir(folder)
    inputs = dict(np.load("inputs.npz"))
    job = Job(Path(model), Path(folder), int(threads), inputs, precision == "fp16")
    if job.threads == 0:
        PEERS[name].convert(job)
    else:
        Path("figures.json").write_text(json.dumps(measure(PEERS[name], job, int(runs))))


if __name__ == "__main__":
    main()
