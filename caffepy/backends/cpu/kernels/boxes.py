"""Non-maximum suppression."""

from caffepy.backends.cpu.jit.builder import Builder, Variable, select
from caffepy.backends.cpu.jit.compiler import Kernel
from caffepy.backends.cpu.jit.values import Int, Pointer, Vector

_LOW_HALF = 2**32 - 1


def _rank_key(score: Pointer, index: Int) -> Int:
    """An integer that grows with the score, and among equal scores falls with the index."""
    bits = score.bits()
    return (select(bits < 0, (bits & 0x7FFFFFFF) * -1, bits) << 32) | (index ^ _LOW_HALF)


def _sift_down(k: Builder, heap: Pointer, size: Int, start: Int, key: Int) -> None:
    at, child = Variable(start), Variable(start * 2 + 1)
    for _ in k.while_(lambda: child.get() < size):
        sibling = (child.get() + 1).at_most(size - 1)
        larger = select(heap[sibling] > heap[child.get()], sibling, child.get())
        child.set(size)
        with k.when(heap[larger] > key):
            heap[at.get()] = heap[larger]
            at.set(larger)
            child.set(larger * 2 + 1)
    heap[at.get()] = key


def _overlap(a: list[Vector], b: list[Vector]) -> Vector:
    width, height = (a[2 + axis].at_most(b[2 + axis]) - a[axis].at_least(b[axis]) for axis in range(2))
    area_a, area_b = ((box[2] - box[0]) * (box[3] - box[1]) for box in (a, b))
    return select((width > 0) & (height > 0), width * height / (area_a + area_b - width * height), 0)


@Kernel
def suppress(
    k: Builder,
    boxes: Pointer,
    scores: Pointer,
    out: Pointer,
    count: Int,
    top_k: Int,
    places: Int,
    classes: Int,
    box_sets: Int,
    limits: Pointer,
    heap: Pointer,
    kept: Pointer,
) -> None:
    """One class of one image. `limits` holds the least score, the most overlap and its decay.

    Candidates come off a heap, and each is compared with a vector of survivors at a time.
    """
    image, label = divmod(k.item, classes)
    boxes += (image * box_sets + label.at_most(box_sets - 1)) * 4 * count
    scores, out = scores + k.item * count, out + k.item * places
    size, survivors, limit = Variable(k.integer(0)), Variable(k.integer(0)), Variable(k.splat(limits + 1))
    for index in k.range(0, count):
        heap[size.get()] = _rank_key(scores + index, index)
        size.set(size.get() + (k.splat(scores + index) > k.splat(limits)).any().count())
    for step in k.range(0, size.get() >> 1):
        parent = (size.get() >> 1) - 1 - step
        _sift_down(k, heap, size.get(), parent, heap[parent])
    spare = size.get() - size.get().at_most(top_k)
    for _ in k.while_(lambda: (size.get() > spare) & (survivors.get() < places)):
        index = (heap[0] & _LOW_HALF) ^ _LOW_HALF
        size.set(size.get() - 1)
        _sift_down(k, heap, size.get(), k.integer(0), heap[size.get()])
        box = [k.splat(boxes + count * corner + index) for corner in range(4)]
        worst = Variable(k.vector(0))
        for at, room in k.vectors(survivors.get()):
            others = [k.load(kept + places * corner + at, room) for corner in range(4)]
            worst.set(worst.get().at_least(_overlap(box, others)))
        with k.when(~(worst.get() > limit.get()).any()):
            for corner, value in enumerate(box):
                (kept + places * corner + survivors.get()).store_first(value)
            (out + survivors.get()).store_first(index.to_floats(k.lanes))
            survivors.set(survivors.get() + 1)
            limit.set(select(limit.get() > 0.5, limit.get() * k.splat(limits + 2).at_most(1), limit.get()))
    for at in k.range(survivors.get(), places):
        (out + at).store_first(k.vector(-1))
