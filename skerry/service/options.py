"""Read the options of a submission."""

from pydantic import ValidationError

from skerry.models.core.errors import InputError
from skerry.runs.stored import Model


def parse_options(text: str, model: type[Model]) -> Model:
    try:
        return model.model_validate_json(text)
    except ValidationError as error:
        fault = error.errors()[0]
        key = ".".join(["options", *map(str, fault["loc"])])[:200]
        keys = f"any of {', '.join(model.model_fields)}" if model.model_fields else "no keys"
        raise InputError(f"{key}: {fault['msg']}. Send a JSON object with {keys}.") from None
