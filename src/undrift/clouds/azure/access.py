"""Azure Resource Manager, signed in."""

import os
from contextlib import AbstractContextManager

from undrift.clouds.rest import Api, bearer, connect
from undrift.model.errors import UndriftError
from undrift.model.extras import optional


def management(url: str | None = None, token_env: str | None = None) -> AbstractContextManager[Api]:
    base = os.environ.get("UNDRIFT_AZURE_URL") or url or "https://management.azure.com"
    return connect("Azure", base, bearer(token_env, "UNDRIFT_AZURE_TOKEN", lambda: _sign_in(base)))


def _sign_in(base: str) -> str:
    identity = optional("azure.identity", "azure", "signing in to Azure")
    errors = optional("azure.core.exceptions", "azure", "signing in to Azure")
    try:
        with identity.DefaultAzureCredential() as credential:
            return str(credential.get_token(f"{base.rstrip('/')}/.default").token)
    except (errors.AzureError, ValueError):
        raise UndriftError(
            "signing in to Azure failed", next_step="Run `az login`, or set UNDRIFT_AZURE_TOKEN."
        ) from None
