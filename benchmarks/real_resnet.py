"""Make a case for peers.py that has real activations: timm's trained ResNet-50, in a prototxt of ours, on a photograph.

usage: real_resnet.py PHOTOGRAPH FOLDER

It downloads timm/resnet50.a1_in1k (Ross Wightman, Apache 2.0) from Hugging Face, and prints the best classes.
"""

import sys
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from PIL import Image, ImageOps
from safetensors.numpy import load_file

import caffepy
from caffepy import NetSpec
from caffepy import layers as L

photograph, folder = sys.argv[1], Path(sys.argv[2])
state, spec, blobs = load_file(hf_hub_download("timm/resnet50.a1_in1k", "model.safetensors")), NetSpec(), {}


def unit(x, conv, norm, stride=1, relu=True):
    weights = state[f"{conv}.weight"]
    sizes = {"num_output": len(weights), "kernel_size": weights.shape[2], "pad": weights.shape[2] // 2}
    spec[conv] = L.Convolution(x, stride=stride, bias_term=False, **sizes)
    spec[norm] = L.BatchNorm(spec[conv], in_place=True)
    spec[f"{norm}.scale"] = x = L.Scale(spec[norm], bias_term=True, in_place=True)
    blobs[conv], blobs[norm] = [weights], [state[f"{norm}.running_mean"], state[f"{norm}.running_var"], 1]
    blobs[f"{norm}.scale"] = [state[f"{norm}.weight"], state[f"{norm}.bias"]]
    return L.ReLU(x, in_place=True) if relu else x


spec.data = L.Input(shape={"dim": [1, 3, 224, 224]})
x = L.Pooling(unit(spec.data, "conv1", "bn1", 2), kernel_size=3, stride=2, pad=1, ceil_mode=False)
for stage, count in enumerate((3, 4, 6, 3), 1):
    for name, stride in ((f"layer{stage}.{at}", 1 + (stage > 1 and not at)) for at in range(count)):
        y = unit(unit(x, f"{name}.conv1", f"{name}.bn1"), f"{name}.conv2", f"{name}.bn2", stride)
        if f"{name}.downsample.0.weight" in state:
            x = unit(x, f"{name}.downsample.0", f"{name}.downsample.1", stride, relu=False)
        x = L.ReLU(L.Eltwise(x, unit(y, f"{name}.conv3", f"{name}.bn3", relu=False)), in_place=True)
spec.fc = L.InnerProduct(L.Pooling(x, pool="AVE", global_pooling=True), num_output=1000)
spec.prob = L.Softmax(spec.fc)
blobs["fc"] = [state["fc.weight"], state["fc.bias"]]

folder.mkdir(parents=True, exist_ok=True)
(folder / "net.prototxt").write_text(str(spec.to_proto()))
(folder / "case.json").write_text("{}")
net = caffepy.Net(folder / "net.prototxt")
for name, arrays in blobs.items():
    for blob, values in zip(net.params[name], arrays, strict=True):
        blob.data[...] = values
net.save(folder / "weights.caffemodel")
pixels = np.asarray(ImageOps.fit(Image.open(photograph).convert("RGB"), (224, 224))) / 255
data = ((pixels - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)).transpose(2, 0, 1)[None].astype(np.float32)
np.savez(folder / "expected.npz", **{"in/data": data})
chances = net.forward(data=data)["prob"][0]
print(*(f"class {at}: {chances[at]:.2f}" for at in np.argsort(-chances)[:3]), sep=", ")
