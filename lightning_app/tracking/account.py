"""Mode, server, project and login, as wandb itself finds them in its files and variables."""

import os
from typing import Any

DEFAULT_PROJECT = "livefair"


def quiet_wandb() -> Any:
    """The wandb package, without its error reports and chatter unless the user asks for them."""
    os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
    os.environ.setdefault("WANDB_SILENT", "true")
    import wandb

    return wandb


def wandb_settings() -> Any:
    wandb = quiet_wandb()
    return wandb.sdk.wandb_setup.singleton().settings  # `wandb.setup()` would start its service too


def logged_in() -> bool:
    """Without asking the server. `wandb.login` would also rewrite the user's settings."""
    server = wandb_settings().base_url
    from wandb.errors import AuthenticationError
    from wandb.sdk.lib.wbauth import authenticate_session

    try:
        return bool(authenticate_session(host=server, source="livefair", prompt=False, update_session=False))
    except AuthenticationError:  # a malformed key
        return False


def effective_mode(asked: str = "auto") -> str:
    """`online`, `offline` or `disabled`."""
    mode = wandb_settings().mode if asked == "auto" else asked
    if mode == "disabled":
        return mode
    return "online" if mode not in ("offline", "dryrun") and logged_in() else "offline"


def project_name(asked: str | None) -> str:
    return asked or wandb_settings().project or DEFAULT_PROJECT
