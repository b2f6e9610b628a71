"""Plain-text help with grouped options. typer groups them only in its rich output, which is slow to import."""

from collections import defaultdict
from typing import Any

from typer.core import TyperArgument, TyperCommand

from guidegan_cli.cli.console import option_keywords
from guidegan_cli.registry import list_tasks


class GroupedHelpCommand(TyperCommand):
    """Lists each option under its `rich_help_panel`, and the tasks under a `TASK` argument."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        flags = (flag for parameter in self.params for flag in parameter.opts if flag.startswith("--"))
        option_keywords.update(flag.removeprefix("--").replace("-", "_") for flag in flags)

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return ["[OPTIONS]", *(str(each.metavar) for each in self.params if isinstance(each, TyperArgument))]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        sections = defaultdict(list)
        for parameter in self.get_params(ctx):
            if record := parameter.get_help_record(ctx):
                if isinstance(parameter, TyperArgument):  # typer's record appends the Python type to the name.
                    sections["Arguments"].append((str(parameter.metavar), record[1]))
                else:
                    sections[getattr(parameter, "rich_help_panel", None) or "Options"].append(record)
            if parameter.name == "task":
                sections["Tasks"] = [
                    (task.name, f"{task.summary[0].upper()}{task.summary[1:]}.") for task in list_tasks()
                ]
        for title, records in sections.items():
            with formatter.section(title):
                formatter.write_dl(records)


class TrainHelpCommand(GroupedHelpCommand):
    """Also lists the dataset layouts of the task on the command line."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        ctx.meta["arguments"] = list(args)  # `--help` is handled before `TASK` is parsed.
        return super().parse_args(ctx, args)

    def format_epilog(self, ctx: Any, formatter: Any) -> None:
        tasks = [task for task in list_tasks() if task.name in ctx.meta.get("arguments", ())]
        for task in tasks:
            with formatter.section(f"Layouts of --data for {task.name}"):
                for layout in task.layouts:
                    formatter.write_text(f"- {layout}")
        if not tasks:
            formatter.write_paragraph()
            formatter.write_text("Run 'guidegan train TASK --help' for that task's dataset layouts.")
