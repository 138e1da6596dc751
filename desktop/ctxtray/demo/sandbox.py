"""What keeps a dsh on loopback, with no key and no telemetry."""

from ctxtray.logs.dialect import Json


def offline_environment(model_url: str) -> dict[str, str]:
    """Return the variables that send dsh to a local model and switch its telemetry off."""
    return {
        "DSH_TELEMETRY_MODE": "DISABLED",
        "DEEPSEEK_API_KEY": "none",
        "DEEPSEEK_BASE_URL": model_url,
        "NO_PROXY": "127.0.0.1",
        "no_proxy": "127.0.0.1",
    }


def models_row(windows: dict[str, int], reserve: int) -> Json:
    """Return the row of a patch file that declares models, by name and window size."""
    models = [{"id": name, "contextWindow": window} for name, window in windows.items()]
    return {"id": "llm-deepseek", "config": {"maxTokens": reserve, "models": models}}
