"""`mammocast doctor`."""

import typer

from mammocast.cli.common import DeviceOption, console, errors


def doctor(device: DeviceOption = "auto") -> None:
    """Show the versions, cores, GPU and models, and check that this machine scores a phantom correctly."""
    from mammocast.workflows.doctor import doctor

    checkup = doctor(device)
    for topic, fact in checkup.facts.items():
        console.print(f"{topic}: {fact}")
    for problem in checkup.problems:
        errors.print(f"Problem: {problem}", style="red")
    if checkup.problems:
        raise typer.Exit(1)
    console.print("No problem was found.", style="bold")
