"""caffepy draw"""

import click


@click.command()
def draw() -> None:
    raise NotImplementedError
