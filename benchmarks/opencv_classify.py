"""What `caffepy run --mean 104,117,123` does with a classifier, as OpenCV's users write it, for commands.py.

usage: opencv_classify.py NET WEIGHTS SIDE THREADS PICTURE...
"""

import sys

import cv2

prototxt, weights, side, threads, *pictures = sys.argv[1:]
cv2.setNumThreads(int(threads))
net = cv2.dnn.readNetFromCaffe(prototxt, weights)
for path in pictures:
    net.setInput(cv2.dnn.blobFromImage(cv2.imread(path), 1, (int(side), int(side)), (104, 117, 123)))
    scores = net.forward().ravel()
    print(path, *(f"{scores[best]:8.4f}  class {best}" for best in scores.argsort()[:-6:-1]), sep="\n")
