"""A command's help in sections, so that the options that most users need come first."""

from typing import Any

from typer.core import TyperCommand

# An option names its section in `rich_help_panel`. One that names none is among the main ones.
READING, MORE, FINE_TUNING = "Reading the data", "More options", "Fine-tuning"
_SECTIONS = ("Arguments", "Options", READING, MORE, FINE_TUNING)


class SectionedCommand(TyperCommand):
    """Typer itself makes sections only in its boxed help, which would box our errors too."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        records: dict[str, list[tuple[str, str]]] = {title: [] for title in _SECTIONS}
        for parameter in self.get_params(ctx):
            if not (record := parameter.get_help_record(ctx)):
                continue
            if parameter.param_type_name == "argument":
                # Less its Python type, such as <list[Path]>.
                records["Arguments"].append((record[0].partition(" <")[0], record[1]))
            else:
                records[getattr(parameter, "rich_help_panel", None) or "Options"].append(record)
        for title in filter(records.get, _SECTIONS):
            with formatter.section(title):
                formatter.write_dl(records[title])
