"""What every job works with."""

from dataclasses import dataclass, field

from foureyes.approvals.office import Office
from foureyes.conversations.models import MeteredModel
from foureyes.runtime.jobs import Jobs
from foureyes.settings import Settings
from foureyes.slack.commands import Parser
from foureyes.slack.directory import Directory
from foureyes.slack.progress import Allowance
from foureyes.toolbox import Toolbox
from foureyes_graphs.graph import Graph
from foureyes_graphs.state import State


@dataclass(frozen=True)
class Services:
    settings: Settings
    catalog: Toolbox
    parser: Parser
    office: Office
    directory: Directory
    jobs: Jobs
    model: MeteredModel | None
    graph: Graph
    aside_graph: Graph
    """The same graph without a saver. A question under an open card leaves nothing behind."""
    allowance: Allowance = field(default_factory=Allowance)

    def state_of(self, conversation: str) -> State:
        state: State = self.graph.get_state({"configurable": {"thread_id": conversation}}).values  # type: ignore[assignment]
        return state
