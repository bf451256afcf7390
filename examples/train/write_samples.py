"""Prints scikit-learn's 1,797 handwritten digits in the format of examples/digits/samples.txt."""

from sklearn.datasets import load_digits


def main() -> None:
    data = load_digits()
    for label, pixels in zip(data.target, data.data, strict=True):
        print(label, *(int(ink) for ink in pixels))


if __name__ == "__main__":
    main()
