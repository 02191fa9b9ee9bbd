"""Freshet for Python: starts runs, runs policies, and sends experience to the learner, which is a Flink job."""

import importlib
from typing import TYPE_CHECKING, Any

# Imported eagerly, so that it observes a fork that precedes the first client.
from freshet import lifecycle as lifecycle

if TYPE_CHECKING:
    from freshet.actor import Actor as Actor
    from freshet.client import Client as Client
    from freshet.decisions import Decider as Decider
    from freshet.decisions import Rewards as Rewards
    from freshet.errors import CommandError as CommandError
    from freshet.errors import DeliveryError as DeliveryError
    from freshet.errors import InputError as InputError
    from freshet.errors import NotReadyError as NotReadyError
    from freshet.errors import RunEnded as RunEnded
    from freshet.errors import ServerBusy as ServerBusy
    from freshet.errors import ServerError as ServerError
    from freshet.evaluation import Evaluation as Evaluation
    from freshet.evaluation import evaluate as evaluate
    from freshet.metrics import ClientMetrics as ClientMetrics
    from freshet.policy import Policy as Policy
    from freshet.predictor import Ensemble as Ensemble
    from freshet.progress import Progress as Progress
    from freshet.ranking import Ranking as Ranking
    from freshet.recorder import Recorder as Recorder
    from freshet.success import SuccessReward as SuccessReward
    from freshet.success_classifier import ClassifierReport as ClassifierReport
    from freshet.success_classifier import evaluate_classifier as evaluate_classifier
    from freshet.training import Run as Run
    from freshet.training import train as train
    from freshet.training import train_offline as train_offline
    from freshet.vector import VectorActor as VectorActor
    from freshet.wrapper import ActorWrapper as ActorWrapper

# Modules are imported lazily, so that Gymnasium is optional and freshet.simulator needs no Kafka client.
_MODULES = {
    "Actor": "actor",
    "ActorWrapper": "wrapper",
    "ClassifierReport": "success_classifier",
    "Client": "client",
    "ClientMetrics": "metrics",
    "CommandError": "errors",
    "Decider": "decisions",
    "DeliveryError": "errors",
    "Ensemble": "predictor",
    "Evaluation": "evaluation",
    "InputError": "errors",
    "NotReadyError": "errors",
    "Policy": "policy",
    "Progress": "progress",
    "Ranking": "ranking",
    "Recorder": "recorder",
    "Rewards": "decisions",
    "Run": "training",
    "RunEnded": "errors",
    "ServerBusy": "errors",
    "ServerError": "errors",
    "SuccessReward": "success",
    "VectorActor": "vector",
    "evaluate": "evaluation",
    "evaluate_classifier": "success_classifier",
    "train": "training",
    "train_offline": "training",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'freshet' has no attribute {name!r}")
    return getattr(importlib.import_module(f"freshet.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return list(_MODULES)
