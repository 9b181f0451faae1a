"""Loads the op into TensorFlow and checks its answers: python try_op.py bazel-bin/scale_op.so"""

import os
import sys

import tensorflow as tf


def main(library: str) -> None:
    ops = tf.load_op_library(os.path.abspath(library))
    for factor, expected in [("2.5", [2.5, 5.0, -7.5]), ("", [1.0, 2.0, -3.0])]:
        result = ops.scale([1.0, 2.0, -3.0], factor=factor).numpy().tolist()
        if result != expected:
            sys.exit(f"factor {factor!r} gave {result}, not {expected}")
    print(f"Scale is right in TensorFlow {tf.__version__} on {os.confstr('CS_GNU_LIBC_VERSION')}")


if __name__ == "__main__":
    main(sys.argv[1])
