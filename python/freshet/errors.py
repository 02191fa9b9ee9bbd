"""The package's exceptions. Invalid arguments raise the built-in `ValueError`."""


class RunEnded(Exception):
    """The learner has stopped and will grant no more credit. Steps already observed are still delivered."""


class DeliveryError(Exception):
    """Kafka rejected the client's credentials, or steps cannot be delivered."""


class NotReadyError(Exception):
    """No weights arrived within `startup_timeout`, none are cached, and `fallback_action` is not set."""


class ModuleError(ValueError):
    """The policy's TorchScript module cannot be loaded."""


class ServerError(Exception):
    """The inference server rejected the client, or was unavailable until the retry timeout."""


class ServerBusy(ServerError):
    """The inference server's queue is full. The request can be retried."""


class CommandError(RuntimeError):
    """The `freshet` command is missing, or failed during `train`, `train_offline` or `evaluate`."""


class InputError(CommandError, ValueError):
    """The `freshet` command rejected a config or an argument, or could not construct the environment."""
