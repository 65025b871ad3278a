"""caffepy convert net"""

import click


@click.command()
def net() -> None:
    raise NotImplementedError
