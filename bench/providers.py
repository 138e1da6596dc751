"""Run the same task on plain and on connected dsh, with awkward providers.

The run fails if anyone is worse off for connecting, or if a message of the person's is lost.
"""

import click

from bench.scratch import flavour_option, scratch_rig
from tests.support.comparison import PROVIDERS, compare_on


@click.command(help=__doc__)
@flavour_option
@click.option(
    "--window", default=200_000, show_default=True, help="The declared window, in tokens."
)
@click.option("--turns", default=12, show_default=True, help="Each reads four files.")
@click.option("--seed", default=1, show_default=True)
@click.option("--only", default="", help="Only the providers whose name holds this.")
def main(flavour: str, window: int, turns: int, seed: int, only: str) -> None:
    # Only the web profile can change a running session's model.
    providers = {
        name: provider
        for name, provider in PROVIDERS.items()
        if only in name and (flavour == "web" or not provider.switches)
    }
    runs = []
    for connected in (False, True):
        with scratch_rig(connected=connected) as rig:
            runs.append(compare_on(rig, flavour, providers, window=window, turns=turns, seed=seed))
    print("| Provider | Turns completed | Overflows | Summary requests | Your messages in view |")
    print("|---|---|---|---|---|")
    worse = []
    for name in providers:
        plain, ours = (run[name] for run in runs)
        cells = (
            f"{getattr(plain, cell)} → {getattr(ours, cell)}"
            for cell in ("completed", "overflows", "summaries", "in_view")
        )
        print(f"| {name} | {' | '.join(cells)} |")
        has_lost_words = ours.in_view < turns
        if ours.completed < plain.completed or ours.overflows > plain.overflows or has_lost_words:
            worse.append(name)
    if worse:
        raise click.ClickException(f"Connected did worse with: {'; '.join(worse)}.")


if __name__ == "__main__":
    main()
