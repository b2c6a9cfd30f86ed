"""What one wrong output was made of, how that differs from its window, and where to look."""

from contextlib import suppress

from halolab.base.errors import HalolabError
from halolab.checking.account import circumstances, definitions, differences, ranking
from halolab.checking.account.evidence import Evidence
from halolab.checking.account.statement import Account
from halolab.checking.trial import Trial

__all__ = ["Account", "account_of"]


def account_of(trial: Trial) -> Account | None:
    """`trial` has wrong outputs. A difference is stated only if it explains the value found."""
    if trial.host.refused and not trial.started:
        return Account.of_no_blocks(trial, *trial.host.refused)
    with suppress(HalolabError):  # too long a history, or a kernel that stops itself
        if evidence := Evidence.of(trial):
            difference = evidence.history.ask(lambda: differences.find(evidence))
            leads = [*difference.leads, *circumstances.leads(evidence)]
            leads += list(definitions.constants(evidence.run.launch.compiled.source, leads))
            return Account.of(evidence, difference, ranking.best(leads))
    return None
