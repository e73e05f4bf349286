"""Published weights that the lab downloads."""

from bonavox.errors import HubUnreachableError


def download(repository: str, name: str, title: str) -> str:
    """The path of that file in the hub's cache. `title` names it in an error."""
    # The client reads its settings when it is imported.
    from huggingface_hub import hf_hub_download

    try:
        return hf_hub_download(repository, name)
    except Exception as error:  # The client raises its own errors, its HTTP library's and OS's.
        raise HubUnreachableError(f"Cannot download {title} ({type(error).__name__}).") from None
