"""A run's `README.md`: a Hugging Face model card, so that the run directory can be uploaded as it is."""

import re
from typing import Any

from guidegan_cli.checkpoints.header import TrainingMetadata
from guidegan_cli.config.overrides import flatten_config
from guidegan_cli.files.atomic_write import replace_file
from guidegan_cli.nn.model import Model
from guidegan_cli.registry import get_task
from guidegan_cli.training.jsonl_log import TIMING_KEYS
from guidegan_cli.training.module import TrainingModule
from guidegan_cli.training.run_directory import RunDirectory

GENERATED_MARKER = "<!-- Training rewrites this file for as long as this comment is in it. -->"
TEMPLATE = """\
---
library_name: guidegan
pipeline_tag: image-to-image
tags: [guidegan, {task}]
---
{marker}

# guidegan {task} model

This model does {summary}. {description}

![Results on validation data]({sample_path})

## Use

```sh
guidegan translate INPUT{guide} --model hf://OWNER/NAME
```

## Training

{metric_description}

| key | value |
|---|---|
{rows}
"""


def write_model_card(
    run: RunDirectory, module: TrainingModule[Any, Any, Any], model: Model[Any], metadata: TrainingMetadata
) -> None:
    """Describe the saved model, without any local path. A card that the user has taken over is left unchanged."""
    if run.model_card_path.exists() and GENERATED_MARKER.encode() not in run.model_card_path.read_bytes():
        return
    task = get_task(model.task)
    record = next((record for record in run.validation_log.read() if record["step"] == metadata.steps), {})
    scores = {key: f"{value:.4g}" for key, value in record.items() if key not in TIMING_KEYS}
    facts = {"training": metadata.model_dump(), "validation": scores, "parameters": model.count_parameters()}
    rows = [f"| `{key}` | {_escape_markdown(value)} |" for key, value in flatten_config(facts | model.describe())]
    card = TEMPLATE.format(
        task=task.name,
        marker=GENERATED_MARKER,
        summary=task.summary,
        description=_escape_markdown(module.config.description),
        sample_path=run.get_sample_path(metadata.steps).relative_to(run.path).as_posix(),
        guide=" --guide GUIDE" if task.predictor.load().guide_handler else "",
        metric_description=module.metric_description,
        rows="\n".join(rows),
    )
    replace_file(run.model_card_path, card.encode(errors="replace"))


def _escape_markdown(value: object) -> str:
    text = ", ".join(map(str, value)) if isinstance(value, tuple) else str(value)
    return re.sub(r"[\\`*_\[\]<>|#&!~$:]", r"\\\g<0>", " ".join(text.split()))
