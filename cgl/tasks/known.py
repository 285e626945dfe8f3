"""The built-in tasks."""

from cgl.tasks.base import Task
from cgl.tasks.graph.task import GraphTask
from cgl.tasks.link.task import LinkTask
from cgl.tasks.node.task import NodeTask

TASKS: dict[str, type[Task]] = {each.name: each for each in (NodeTask, GraphTask, LinkTask)}
