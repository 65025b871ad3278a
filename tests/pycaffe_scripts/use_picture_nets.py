"""Classifier and Detector."""

import materials
import numpy as np

import caffe


class Lenient(np.ndarray):
    """pycaffe's Detector slices by floats, which NumPy has refused since 1.12."""

    def __getitem__(self, slices):
        return np.asarray(self)[tuple(slice(int(part.start), int(part.stop)) for part in slices)]


model = materials.model()
recipe = dict(mean=np.array([104.0, 117, 123]), raw_scale=255, input_scale=0.05, channel_swap=(2, 1, 0))
files = [materials.picture("a.png", 40, 30), materials.picture("b.png", 9, 26, "L")]
images = [caffe.io.load_image(name) for name in files]

classifier = caffe.Classifier(*model, image_dims=(15, 17), **recipe)
# predict's own oversampling fails under Python 3, so this takes its steps.
crops = caffe.io.oversample([caffe.io.resize_image(image, (15, 17)) for image in images], classifier.crop_dims)
whole = caffe.Classifier(*model, **recipe)
results = {
    "centre": classifier.predict(images, oversample=False),
    "ten crops": whole.predict(crops, False).reshape(2, 10, -1).mean(1),
}

windows = np.array([[0, 0, 9, 9], [2, 5, 8, 25], [1, 3, 5, 7]])
detections = caffe.Detector(*model, **recipe).detect_windows([(files[0], windows), (files[1], windows[:2])])
results["windows"] = [detection["window"] for detection in detections]
results["files"] = [detection["filename"] for detection in detections]
results["predictions"] = [detection["prediction"] for detection in detections]

detector = caffe.Detector(*model, context_pad=2, **recipe)
windows = np.array([[0, 0, 9, 9], [12, 9, 25, 18], [25, 4, 39, 29], [0, 0, 39, 29]])
results["with context"] = np.float32([detector.crop(images[0].view(Lenient), window) for window in windows])
materials.report(results)
