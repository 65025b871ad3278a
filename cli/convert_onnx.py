"""caffepy convert onnx"""

import click


@click.command()
def onnx() -> None:
    raise NotImplementedError
