"""The published models that the lab downloads. Its own are pinned to a commit and checksums."""

import os
import re
from functools import cache
from pathlib import Path

from bonavox._common.hub import HubFile
from bonavox.errors import HubUnreachableError, InputError

_HUB_NAME = re.compile(r"(\w[\w.-]*/\w[\w.-]*)(?:@(\S+))?")
_WEIGHTS = ("model.safetensors", "pytorch_model.bin")
# For each repository: its commit, and the SHA-256 of each file that is used.
_PINS = {
    "facebook/wav2vec2-base-960h": (
        "22aad52d435eb6dbaf354bdad9b0da84ce7d6156",
        {"model.safetensors": "8aa76ab2243c81747a1f832954586bc566090c83a0ac167df6f31f0fa917d74a"},
    ),
    "kyutai/mimi": (
        "89091b3e466eb6a9d11e537bf26b144f194978f7",
        {
            "config.json": "aca6f44b04f7bc2e7466b71597d2d51e463ed1cf3cd7025d8848595580546c36",
            "model.safetensors": "bac7e85083dcded655d24eaadde7e6eea34c0da1b35fa2d284e641bd2b942a5e",
        },
    ),
    "openai/whisper-tiny": (
        "169d4a4341b33bc18d8881c4b69c2e104e1cc0af",
        {"model.safetensors": "7ebd0e69e78190ffe1438491fa05cc1f5c1aa3a4c4db3bc1723adbb551ea2395"},
    ),
    "openai/whisper-base": (
        "e37978b90ca9030d5170a5c07aadb050351a65bb",
        {"model.safetensors": "07cadb9f25677c8d50df603e66a98fbd842cce45047139baeb16e6219a1e807b"},
    ),
    "openai/whisper-small": (
        "973afd24965f72e36ca33b3055d56a652f456b4d",
        {"model.safetensors": "1d7734884874f1a1513ed9aa760a4f8e97aaa02fd6d93a3a85d27b2ae9ca596b"},
    ),
    "rhasspy/piper-voices": (
        "787e2bde51f316fdd6727dbe37b765f37c766413",
        {
            "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx": (
                "6f52a751e2349abe7a76735eb09dc1875298c77ea2342ffd2fef79ff81b87f22"
            ),
            "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx.json": (
                "141d612cc0a95ed7efc1ca936b845c2364967f2e9217c5dbfcf69fc4d6c65860"
            ),
            "en/en_US/john/medium/en_US-john-medium.onnx": (
                "789c6c875726e627ddee93d51d8727859abe9c091c3d141591f4b83c2072e988"
            ),
            "en/en_US/john/medium/en_US-john-medium.onnx.json": (
                "af60f177b6b550f3d7a302720c0fb89e7f94a82b5dca464775ef63b1c69ba09a"
            ),
        },
    ),
}


def pinned_commit(repository: str) -> str:
    """For a library that fetches a model's files by itself."""
    if repository not in _PINS:
        raise InputError(f"{repository} is not pinned. Add it to {__file__}.")
    return _PINS[repository][0]


def download(repository: str, name: str) -> Path:
    """Fetch one pinned file of a repository, and return its path in the hub's cache."""
    revision, checksums = _PINS.get(repository, ("", {}))
    if name not in checksums:
        raise InputError(f"{name} of {repository} is not pinned. Add it to {__file__}.")
    alternative = "copy the hub's cache from a machine that has the file"
    return HubFile(repository, revision, name, checksums[name], alternative).fetch()


def locate_model(name: str, folder: Path) -> Path:
    """The folder of a model that a user names: by a path from `folder`, or as OWNER/NAME@COMMIT."""
    local = folder / Path(os.path.expandvars(name).replace("\\", "/")).expanduser()
    if local.is_dir():
        return local.resolve()
    if not (named := _HUB_NAME.fullmatch(name)) or local.exists():
        raise InputError(f"{local} is no folder, and {name!r} is no name on the Hugging Face hub.")
    return _download_model(named[1], named[2])


@cache
def _download_model(repository: str, revision: str | None) -> Path:
    """What the hub's cache has is not asked for again, so a run's model does not change."""
    import huggingface_hub
    from huggingface_hub.errors import RemoteEntryNotFoundError

    commit, checksums = _PINS.get(repository, ("main", {}))

    def fetch(*names: str) -> Path:
        """The first of these files that the repository has."""
        at, endpoint = revision or commit, os.environ.get("HF_ENDPOINT")
        if at == commit and names[0] in checksums:
            return download(repository, names[0])
        for name in names:
            cached = huggingface_hub.try_to_load_from_cache(repository, name, revision=at)
            if isinstance(cached, str):
                return Path(cached)
        try:
            url = huggingface_hub.hf_hub_url(repository, names[0], revision=at, endpoint=endpoint)
            # Unlike a download, this fails at once when offline.
            huggingface_hub.get_hf_file_metadata(url)
            return Path(
                huggingface_hub.hf_hub_download(
                    repository, names[0], revision=at, endpoint=endpoint
                )
            )
        except Exception as error:  # The client raises its own errors, its HTTP library's and OS's.
            if names[1:] and isinstance(error, RemoteEntryNotFoundError):
                return fetch(*names[1:])
            raise HubUnreachableError(
                f"There is no folder {repository}, and its {names[0]} cannot be downloaded from "
                f"the Hugging Face hub ({type(error).__name__})."
            ) from None

    folder = fetch("config.json").parent
    revision = folder.name  # A branch may move between two downloads.
    fetch("preprocessor_config.json")
    fetch(*_WEIGHTS)
    return folder
