"""Analyses, predictions and posteriors of finished fits, as kinds of work."""

from collections.abc import Callable
from contextlib import suppress

from skerry.analysis.appraisal import planned_bytes
from skerry.analysis.mcmc.sampler import saved_blocks
from skerry.analysis.tasks import AnalysisRequest
from skerry.analyzing import analyze_fit
from skerry.cluster.storage.store import RunStore
from skerry.memory import MemoryPlan
from skerry.models.core.errors import InputError
from skerry.models.core.files import File
from skerry.predicting import Question
from skerry.results.opening import OpenFit
from skerry.results.uncertainty import Uncertainty
from skerry.runs.findings import POSTERIOR, PREDICTIONS, UNCERTAINTY
from skerry.runs.posterior import SampleRequest
from skerry.runs.predictions import PredictionRequest
from skerry.runs.stored import read_record
from skerry.sampling import density_for, sample_fit
from skerry.service.after_fit import AfterFit, Watch
from skerry.service.shares import Needs

Share = Callable[[], int]


class _Analyses(AfterFit[AnalysisRequest]):
    def work(
        self,
        fit: OpenFit,
        request: AnalysisRequest,
        share: Share,
        address: str | None,
        watch: Watch,
    ) -> None:
        analyze_fit(fit, request, share, address, watch)

    def planned(self, fit: OpenFit, request: AnalysisRequest, plan: MemoryPlan) -> Needs:
        tasks, held = request.tasks(fit.subject), planned_bytes(fit.subject)
        worker = plan.worker + plan.populations * bool(request.seeds) + held * request.leave_out
        return Needs(cpus=max(1, len(tasks)), worker_bytes=worker, held_bytes=held)

    def is_done(self, store: RunStore) -> bool:
        with suppress(InputError):
            return not read_record(store, UNCERTAINTY, Uncertainty).unfinished
        return False


class _Predictions(AfterFit[PredictionRequest]):
    def work(
        self,
        fit: OpenFit,
        request: PredictionRequest,
        share: Share,
        address: str | None,
        watch: Watch,
    ) -> None:
        self._question(fit, request).answer(share, address, watch)

    def planned(self, fit: OpenFit, request: PredictionRequest, plan: MemoryPlan) -> Needs:
        held = planned_bytes(fit.subject) + self._question(fit, request).planned_bytes
        return Needs(cpus=request.members, worker_bytes=plan.worker, held_bytes=held)

    def attachments(self, request: PredictionRequest) -> list[str]:
        return [name for names in request.attachments().values() for name in names]

    def _question(self, fit: OpenFit, request: PredictionRequest) -> Question:
        tables = {
            key: [File(given, fit.store.read(name)) for name, given in names.items()]
            for key, names in request.attachments().items()
        }
        return Question(fit, request, tables)


class _Posteriors(AfterFit[SampleRequest]):
    def work(
        self, fit: OpenFit, request: SampleRequest, share: Share, address: str | None, watch: Watch
    ) -> None:
        sample_fit(fit, request, share, address, watch)

    def planned(self, fit: OpenFit, request: SampleRequest, plan: MemoryPlan) -> Needs:
        size, linear = len(density_for(fit.subject, request).box), planned_bytes(fit.subject)
        held = linear * (1 + request.chains) + 8 * 6 * size * request.draws
        return Needs(cpus=request.chains, worker_bytes=plan.worker + linear, held_bytes=held)

    def saved(self, store: RunStore) -> int:
        return saved_blocks(store)


ANALYSES = _Analyses("analysis", AnalysisRequest, UNCERTAINTY)
PREDICTING = _Predictions("prediction", PredictionRequest, PREDICTIONS)
SAMPLING = _Posteriors("posterior", SampleRequest, POSTERIOR)
